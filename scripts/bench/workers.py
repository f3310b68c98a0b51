"""Long-lived workload processes, which start together and then work one at a time."""

import json
import os
import select
import signal
import subprocess
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from contenders import BARE, TRACED, Contender

PATIENCE_S = 120.0


class Failure(Exception):
    pass


class Worker:
    """Talks through named pipes, because the tools take over the standard streams."""

    def __init__(self, contender: Contender, command: Sequence[str], parent: Path) -> None:
        self.contender = contender
        self.name = contender.name
        self.folder = Path(tempfile.mkdtemp(prefix=f"{self.name}-", dir=parent))
        for pipe in ("commands", "replies"):
            os.mkfifo(self.folder / pipe)
        self.commands = open(self.folder / "commands", "r+b", buffering=0)  # noqa: SIM115
        self.replies = open(self.folder / "replies", "r+b", buffering=0)  # noqa: SIM115
        with open(self.folder / "output.txt", "w") as output:
            self.process = subprocess.Popen(
                [*contender.prefix, *command, "commands", "replies", *contender.suffix],
                cwd=self.folder,
                env=contender.environment(),
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )

    def failure(self, what: str) -> Failure:
        output = (self.folder / "output.txt").read_text(errors="replace")
        return Failure(f"{self.name} {what}: {' '.join(output.split())[-600:] or 'no output'}")

    def send(self, work: str, count: int) -> None:
        self.commands.write(f"{work} {count}\n".encode())

    def receive(self, patience_s: float = PATIENCE_S) -> list[int]:
        deadline = time.monotonic() + patience_s
        while not select.select([self.replies], [], [], 0.5)[0]:
            if self.process.poll() is not None:
                raise self.failure(f"ended with status {self.process.returncode}")
            if time.monotonic() > deadline:
                raise self.failure("did not answer in time")
        return [int(word) for word in self.replies.readline().split()]

    def ask(self, work: str, count: int) -> list[int]:
        self.send(work, count)
        return self.receive()

    def time_ns(self, work: str, count: int) -> float:
        return self.ask(work, count)[0] / count

    def finish(self) -> float:
        """Lets the process end, and returns the seconds that took."""
        start = time.perf_counter()
        self.commands.close()
        # Popen.wait with a timeout sleeps up to 50 ms between looks.
        while self.process.poll() is None:
            if time.perf_counter() - start > PATIENCE_S:
                raise self.failure("did not end in time")
            time.sleep(0.0005)
        seconds = time.perf_counter() - start
        if self.process.returncode != 0:
            raise self.failure(f"ended with status {self.process.returncode}")
        if self.contender.tracer and not self.report()["calls"]:
            raise self.failure("saw no CUDA call")
        return seconds

    def report(self) -> Any:
        try:
            return json.loads((self.folder / "report.json").read_text())
        except FileNotFoundError:
            raise self.failure("wrote no report") from None

    def signal(self, number: int) -> None:
        if self.process.poll() is None:
            with suppress(ProcessLookupError):
                os.killpg(self.process.pid, number)

    def stop(self) -> None:
        self.commands.close()
        self.replies.close()
        self.signal(signal.SIGKILL)
        self.process.wait()


class Team:
    """A rival that fails is dropped with a note. Without bare or traced there is no result."""

    def __init__(self, notes: list[str]) -> None:
        self.workers: list[Worker] = []
        self.notes = notes

    def __iter__(self) -> Iterator[Worker]:
        return iter(list(self.workers))

    @contextmanager
    def tolerating(self, worker: Worker) -> Iterator[None]:
        try:
            yield
        except Failure as failure:
            if worker.name in (BARE, TRACED):
                raise
            self.notes.append(f"Dropped a process: {failure}")
            self.workers.remove(worker)
            worker.stop()

    def receive_all(self, grace_s: float = 20) -> dict[Worker, list[int]]:
        """The rivals get `grace_s` more than bare and traced needed."""
        answers = {worker: worker.receive() for worker in self if worker.name in (BARE, TRACED)}
        deadline = time.monotonic() + grace_s
        for worker in self:
            with self.tolerating(worker):
                if worker not in answers:
                    answers[worker] = worker.receive(deadline - time.monotonic())
        return answers

    def finish(self) -> None:
        for worker in self:
            worker.commands.close()
        for worker in self:
            with self.tolerating(worker):
                worker.finish()

    def signal(self, number: int) -> None:
        for worker in self:
            worker.signal(number)

    def stop(self) -> None:
        self.signal(signal.SIGKILL)
        for worker in self:
            worker.stop()


def pin(threads: Sequence[int]) -> None:
    """Processors differ in speed on a shared host, so every worker gets the same ones."""
    for thread, processor in zip(threads, sorted(os.sched_getaffinity(0))[::-2]):
        os.sched_setaffinity(thread, {processor})


def unpin(thread: int) -> None:
    """Lets many processes write their reports at the same time."""
    with suppress(ProcessLookupError):
        os.sched_setaffinity(thread, os.sched_getaffinity(0))

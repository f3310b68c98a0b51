"""Jobs and cliffs, from pairs of long-lived processes that take short turns.

As many rows as fit in the GPU's memory get ready together, as a wave. Then one row at a time is
measured, while the processes of the others are stopped.
"""

import random
import signal
import statistics
import sys
import time
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import ExitStack
from dataclasses import dataclass, field
from typing import Callable

from bench import RIVALS, Bench
from contenders import BARE, PROFILER, SANITIZER, TRACED, Contender
from ratio import paired_ratio
from table import Line, duration, verdict
from workers import Team, Worker, pin, unpin

from rows import jobs

FEWEST_TURNS = 3
# A turn costs these two a second or so, and their ratios need no fine measure.
SLOW = (SANITIZER, PROFILER)


@dataclass
class Batch:
    """Those processes of a row that live at the same time."""

    name: str
    bench: Bench
    job: jobs.Job
    contenders: list[Contender]
    seconds: float
    is_last: bool
    team: Team = field(default_factory=lambda: Team([]))
    cleanup: ExitStack = field(default_factory=ExitStack)

    @property
    def gib(self) -> float:
        return self.job.gib * len(self.contenders)

    def start(self, command: tuple[str, ...], contenders: list[Contender]) -> None:
        words = [word.replace(jobs.CALLS, self.bench.calls[0]) for word in command]
        self.team = self.cleanup.enter_context(self.bench.team(words, contenders))


def batches_of(name: str, bench: Bench, gib: float) -> Iterator[Batch]:
    job, each = jobs.ALL[name], bench.without(*RIVALS)
    pairs, seconds = bench.pairs or job.pairs, bench.seconds or job.seconds
    rivals = [c for c in bench.without() if c.name in RIVALS and job.has_rivals]
    most = max(1, int(min(pairs, (gib / job.gib - len(rivals)) / len(each))))
    for done in range(0, pairs, most):
        count = min(most, pairs - done)
        contenders = each * count + ([] if done else rivals)
        yield Batch(name, bench, job, contenders, seconds * count / pairs, done + count == pairs)


def waves_of(benches: Mapping[str, Bench], gib: float) -> list[list[Batch]]:
    """Each batch joins the first wave that has room for it and is after its row's last."""
    waves: list[list[Batch]] = []
    for name, bench in benches.items():
        index = 0
        for batch in batches_of(name, bench, gib):
            while index < len(waves) and sum(b.gib for b in waves[index]) + batch.gib > gib:
                index += 1
            if index == len(waves):
                waves.append([])
            waves[index].append(batch)
            index += 1
    return waves


def start_workers(batch: Batch) -> None:
    batch.start(batch.job.command, batch.contenders)
    work, count = batch.job.warm_up
    for worker in batch.team:
        worker.send(work, 1 if worker.name == SANITIZER else count)


def start(batch: Batch) -> None:
    if batch.job.first:
        batch.start(batch.job.first, [Contender(BARE)])
        batch.team.workers[0].send("steps", 1)
    else:
        start_workers(batch)


def start_after_first(batch: Batch) -> None:
    if batch.job.first:
        (first,) = batch.team
        first.receive()
        first.receive()
        first.stop()
        start_workers(batch)


def await_warm_up(batch: Batch) -> None:
    team = batch.team
    threads = team.receive_all()
    team.receive_all()
    for worker in team if batch.job.is_pinned else ():
        with team.tolerating(worker):
            pin(worker.ask("threads", 0) if batch.job.uses_torch else threads[worker])
    team.signal(signal.SIGSTOP)


def take_turns(batch: Batch) -> dict[Worker, list[float]]:
    """The nth process of each contender works next to the nth bare one, in a random order."""
    team, job = batch.team, batch.job
    groups: dict[int, list[Worker]] = defaultdict(list)
    for worker in team:
        groups[[w for w in team if w.name == worker.name].index(worker)].append(worker)
    turns: dict[Worker, list[float]] = {worker: [] for worker in team}

    def one_round(left_out: tuple[str, ...]) -> None:
        for group in groups.values():
            for worker in random.sample(group, len(group)):
                if worker in team.workers and worker.name not in left_out:
                    with team.tolerating(worker):
                        turns[worker].append(worker.time_ns(job.work, job.steps_per_turn))

    for _ in range(1 if job.has_one_turn else FEWEST_TURNS):
        began = time.monotonic()
        one_round(left_out=())
    end = began + batch.seconds
    while not job.has_one_turn and time.monotonic() < end:
        one_round(left_out=SLOW)
    return turns


def check_recording(batch: Batch, worker: Worker, turn_count: int) -> None:
    report, steps = worker.report(), turn_count * batch.job.steps_per_turn
    calls = sum(row["count"] for row in report["calls"])
    if calls < steps:
        raise worker.failure(f"saw {calls} CUDA calls in {steps} steps")
    for note in report["notes"]:
        text = f"{worker.name} has a blind spot: {note['text']}"
        if note["kind"] == "blind-spot" and text not in batch.bench.notes:
            batch.bench.notes.append(text)


def measure_batch(batch: Batch) -> None:
    times = batch.bench.raw.setdefault("ns_per_step", defaultdict(list))
    batch.team.signal(signal.SIGCONT)
    turns = take_turns(batch)
    for worker in batch.team:
        if turns[worker]:
            times[worker.name].append(turns[worker])
        if batch.job.is_pinned:
            unpin(worker.process.pid)
    batch.team.finish()
    for worker in batch.team:
        if worker.contender.tracer:
            check_recording(batch, worker, len(turns[worker]))
    if batch.is_last:
        batch.bench.add(line_of(batch, times))


def line_of(batch: Batch, times: Mapping[str, list[list[float]]]) -> Line:
    job, bare_ns = batch.job, statistics.median(ns for turns in times[BARE] for ns in turns)
    ratios = {name: paired_ratio(own, times[BARE]) for name, own in times.items()}
    cells = {
        name: f"{ratio}, {duration((ratio.mean - 1) * bare_ns, '+')}"
        for name, ratio in ratios.items()
    }
    line = Line(f"{job.title}; {len(times[BARE])} pairs", cells | {BARE: duration(bare_ns)})
    # The stand-in's calls cost next to nothing, so its ratios say little about a real job.
    if job.aim and not batch.bench.simulated:
        ours = ratios[TRACED]
        doubt = ", but the interval spans the target" if ours.low <= job.aim < ours.high else ""
        line.target, line.result = f"at most {job.aim} ×", verdict(ours.mean <= job.aim) + doubt
    return line


def attempt(stage: Callable[[Batch], None], batch: Batch) -> None:
    if not batch.bench.failed:
        with batch.bench.noting_failure():
            stage(batch)
    if batch.bench.failed:
        batch.cleanup.close()


def measure(benches: Mapping[str, Bench], gib: float) -> Iterator[tuple[str, Bench]]:
    """Yields each row as soon as it is measured, or has failed."""
    for wave in waves_of(benches, gib):
        with ExitStack() as cleanup:
            began = time.monotonic()
            for batch in wave:
                cleanup.enter_context(batch.cleanup)
            for stage in (start, start_after_first, await_warm_up):
                for batch in wave:
                    attempt(stage, batch)
            names, seconds = ", ".join(batch.name for batch in wave), time.monotonic() - began
            print(f"bench: {seconds:.1f} s to start {names}", file=sys.stderr, flush=True)
            for batch in wave:
                attempt(measure_batch, batch)
                batch.cleanup.close()
                if batch.is_last:
                    yield batch.name, batch.bench

"""What every row is given: the settings, the workloads, and a place for its results."""

import sys
import traceback
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Optional

from contenders import NSYS, PROFILER, SANITIZER, Contender
from table import Line
from workers import Failure, Team, Worker

WORKLOADS = Path(__file__).resolve().parent / "workloads"
GPT2 = (sys.executable, str(WORKLOADS / "gpt2.py"))
RIVALS = (NSYS, SANITIZER, PROFILER)


@dataclass
class Bench:
    contenders: list[Contender]
    calls_program: Optional[Path]
    simulated: bool
    folder: Path
    processes: int
    pairs: Optional[int]
    seconds: Optional[float]
    rounds: int
    quick: bool
    lines: list[Line] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    raw: dict[str, Any] = field(default_factory=dict)
    failed: bool = False

    @property
    def calls(self) -> tuple[str, ...]:
        return (str(self.calls_program),)

    def without(self, *names: str) -> list[Contender]:
        excluded = (*names, *RIVALS) if self.simulated else names
        return [contender for contender in self.contenders if contender.name not in excluded]

    def add(self, line: Line) -> None:
        if self.simulated:
            line.work += " (simulated CUDA)"
        self.lines.append(line)

    @contextmanager
    def noting_failure(self) -> Iterator[None]:
        """A failure ends this row and no other. What was measured until then is kept."""
        try:
            yield
        except Exception as error:
            if not isinstance(error, Failure):
                traceback.print_exc()
            self.notes.append(f"Failed: {error if isinstance(error, Failure) else repr(error)}")
            self.failed = True

    @contextmanager
    def team(self, command: Sequence[str], contenders: Sequence[Contender]) -> Iterator[Team]:
        """Starts a process for each contender. Their first answers are still to be read."""
        team = Team(self.notes)
        try:
            for contender in contenders:
                team.workers.append(Worker(contender, command, self.folder))
            yield team
        finally:
            team.stop()

    @contextmanager
    def alone(self, command: Sequence[str], contender: Contender) -> Iterator[Worker]:
        with self.team(command, [contender]) as team:
            team.workers[0].receive()
            yield team.workers[0]

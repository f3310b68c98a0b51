"""The GPT-2 step, from long-lived processes that take short turns."""

import math
import random
import statistics
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from bench import GPT2, RIVALS, Bench
from contenders import BARE, PROFILER, SANITIZER, TRACED
from table import Line, duration, verdict
from workers import Team, Worker, pin

TARGET = 1.02
WARM_UP_STEPS, STEPS_PER_TURN, TURNS_PER_ROUND = 20, 2, 8
# A turn costs these two a second or so, and their ratios need no fine measure.
SLOW, SLOW_TURNS = (SANITIZER, PROFILER), 5
# So many processes of each contender fit in 80 GB of GPU memory together.
BATCH = 8
# Student's t at 97.5%, by degrees of freedom. The nearest smaller one is on the safe side.
STUDENT = {1: 12.706, 2: 4.303, 3: 3.182, 4: 2.776, 5: 2.571, 7: 2.365, 9: 2.262, 15: 2.131}
STUDENT |= {23: 2.069, 31: 2.040}


@dataclass
class Ratio:
    mean: float
    low: float = 0
    high: float = math.inf

    def __str__(self) -> str:
        interval = f" ({self.low:.3f} to {self.high:.3f})" if self.low else ""
        return f"{self.mean:.3f} ×{interval}"


def paired_ratio(own: Sequence[Sequence[float]], bare: Sequence[Sequence[float]]) -> Ratio:
    """With a 95% interval. Whole processes run fast or slow, so a pair of them is one sample."""
    logs = [
        statistics.median(math.log(a / b) for a, b in zip(turns, bare_turns))
        for turns, bare_turns in zip(own, bare)
    ]
    mean = statistics.fmean(logs)
    if len(logs) < 2:
        return Ratio(math.exp(mean))
    student = STUDENT[max(freedom for freedom in STUDENT if freedom < len(logs))]
    margin = student * statistics.stdev(logs) / math.sqrt(len(logs))
    return Ratio(math.exp(mean), math.exp(mean - margin), math.exp(mean + margin))


def warm_up(team: Team) -> None:
    team.receive_all()
    for worker in team:
        worker.send("warm-up", 1 if worker.name == SANITIZER else WARM_UP_STEPS)
    team.receive_all()
    for worker in team:
        with team.tolerating(worker):
            pin(worker.ask("threads", 0))


def take_turns(team: Team, turn_count: int) -> dict[Worker, list[float]]:
    """The nth process of each contender works next to the nth bare one, in a random order."""
    groups: dict[int, list[Worker]] = defaultdict(list)
    for worker in team:
        groups[[w for w in team if w.name == worker.name].index(worker)].append(worker)
    turns: dict[Worker, list[float]] = {worker: [] for worker in team}
    for turn in range(turn_count):
        for group in groups.values():
            for worker in random.sample(group, len(group)):
                if worker in team.workers and (worker.name not in SLOW or turn < SLOW_TURNS):
                    with team.tolerating(worker):
                        turns[worker].append(worker.time_ns("steps", STEPS_PER_TURN))
    return turns


def measure(bench: Bench) -> None:
    times: dict[str, list[list[float]]] = defaultdict(list)
    bench.raw["ns_per_step"] = times
    for done in range(0, bench.pairs, BATCH):
        contenders = bench.without(*RIVALS) * min(BATCH, bench.pairs - done)
        contenders += [c for c in bench.without() if c.name in RIVALS and done == 0]
        with bench.team(GPT2, contenders) as team:
            warm_up(team)
            for worker, turns in take_turns(team, bench.rounds * TURNS_PER_ROUND).items():
                if turns:
                    times[worker.name].append(turns)
            team.finish()

    ratios = {name: paired_ratio(own, times[BARE]) for name, own in times.items()}
    cells = {name: str(ratio) for name, ratio in ratios.items()}
    cells[BARE] = duration(statistics.median(ns for turns in times[BARE] for ns in turns))
    ours = ratios[TRACED]
    doubt = ", but the interval spans the target" if ours.low <= TARGET < ours.high else ""
    work = f"GPT-2 training step, with 95% intervals from {bench.pairs} pairs of processes"
    bench.add(Line(work, cells, f"at most {TARGET} ×", verdict(ours.mean <= TARGET) + doubt))

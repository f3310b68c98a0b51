"""The time of a whole short process, report included: the best of several."""

import os
import shutil
import time
from collections import defaultdict
from collections.abc import Sequence

from bench import GPT2, RIVALS, Bench
from contenders import BARE, PROFILER, TRACED, Contender
from table import Line, added, duration, verdict
from workers import Failure


def add_line(bench: Bench, work: str, times: dict[str, list[int]], allowed_ns: float) -> None:
    bench.raw["ns_per_process"] = times
    best = {name: min(own) for name, own in times.items()}
    met = best[TRACED] - best[BARE] <= allowed_ns
    bench.add(Line(work, added(best, BARE), f"adds at most {duration(allowed_ns)}", verdict(met)))


def measure_without_cuda(bench: Bench) -> None:
    program = shutil.which("true") or "/bin/true"
    environments = {c.name: c.environment() for c in bench.without(*RIVALS)}
    times: dict[str, list[int]] = defaultdict(list)
    for _ in range(40 * bench.rounds):
        for name, environment in environments.items():
            start = time.perf_counter_ns()
            if os.waitpid(os.posix_spawn(program, [program], environment), 0)[1] != 0:
                raise Failure(f"{program} failed under {name}")
            times[name].append(time.perf_counter_ns() - start)
    add_line(bench, "A process that uses no CUDA", times, 1e6)


def whole_runs(
    bench: Bench, command: Sequence[str], contenders: Sequence[Contender], work: tuple[str, int]
) -> dict[str, list[int]]:
    times: dict[str, list[int]] = defaultdict(list)
    for contender in contenders:
        start = time.perf_counter_ns()
        with bench.team(command, [contender]) as team, team.tolerating(team.workers[0]):
            worker = team.workers[0]
            worker.receive()
            worker.ask(*work)
            worker.finish()
            times[worker.name].append(time.perf_counter_ns() - start)
    return times


def measure_small_program(bench: Bench) -> None:
    contenders = bench.without(*RIVALS) * (bench.rounds - 1) + bench.without(PROFILER)
    # An idle context keeps the driver from setting up the GPU anew for each process.
    with bench.alone(bench.calls, Contender(BARE)):
        times = whole_runs(bench, bench.calls, contenders, ("mix", 200))
    add_line(bench, "Start-up and report, small program", times, 0.2e9)


def measure_pytorch(bench: Bench) -> None:
    contenders = bench.without(*RIVALS) * max(1, bench.rounds // 2)
    times = whole_runs(bench, GPT2, contenders, ("steps", 3))
    add_line(bench, "Start-up and report, PyTorch script", times, 2e9)

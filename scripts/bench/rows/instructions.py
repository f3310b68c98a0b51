"""Instructions per call, counted by callgrind: unlike times, they repeat on a busy host."""

import re
import shutil
from dataclasses import replace

from bench import Bench
from contenders import AGAIN, BARE, TRACED
from table import Line, verdict
from workers import Failure

from rows.per_call import CALLS

COUNT = 8192
TARGETS = {"get-device": 30, "launch": 450, "malloc": 1200}
CALLGRIND = (
    "valgrind",
    "--tool=callgrind",
    "--toggle-collect=measure",
    "--dump-after=measure",
    "--callgrind-out-file=callgrind.out",
)


def measure(bench: Bench) -> None:
    if not shutil.which("valgrind"):
        raise Failure("needs valgrind")
    counts: dict[str, dict[str, float]] = {work: {} for work in CALLS}
    bench.raw["instructions_per_call"] = counts
    for contender in bench.without(AGAIN):
        with bench.alone(bench.calls, replace(contender, prefix=CALLGRIND)) as worker:
            for work in CALLS:
                worker.ask(work, COUNT)  # warms up
                worker.ask(work, COUNT)
            worker.finish()
        for number, work in enumerate(CALLS, 1):
            dump = worker.folder / f"callgrind.out.{2 * number}"
            (total,) = re.findall(r"^totals: (\d+)", dump.read_text(), re.M)
            counts[work][contender.name] = int(total) / COUNT
            dump.rename(bench.folder / f"{contender.name}-{work}.callgrind")
    for work, own in counts.items():
        cells = {name: f"{count - own[BARE]:+,.0f}" for name, count in own.items()}
        line = Line(f"Instructions: {CALLS[work].title}", cells | {BARE: f"{own[BARE]:,.0f}"})
        if work in TARGETS:
            line.target = f"adds at most {TARGETS[work]:,}"
            line.result = verdict(round(own[TRACED] - own[BARE]) <= TARGETS[work])
        bench.add(line)

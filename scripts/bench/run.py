#!/usr/bin/env python3
"""Measure what cudatrace costs, beside other tools. `make bench` builds and runs this.

Prints each row to standard error as it is measured, and then a Markdown table.
The status is 1 if a row failed to run, but not for a missed target.
"""

import argparse
import json
import math
import os
import platform
import re
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Generator, Iterable, Sequence
from contextlib import ExitStack, closing
from dataclasses import asdict, dataclass
from functools import partial
from importlib import metadata
from pathlib import Path
from typing import Any, Callable

import contenders
from bench import Bench
from contenders import BARE, TITLES, TRACED, Contender
from rows import accuracy, jobs, lines, paired, per_call, scaling, startup
from table import Line, markdown, progress

GPU, STANDIN, EITHER, NEITHER = "a GPU", "the stand-in", "a GPU or the stand-in", "nothing"


@dataclass
class Row:
    needs: str
    measure: Callable[[Bench], None]


# These share their processes, so they are measured together.
SHARED = dict.fromkeys(per_call.CALLS, EITHER) | dict.fromkeys(per_call.STREAMS, GPU)
ROWS = {
    "accuracy": Row(GPU, accuracy.measure_kernels),
    "gpt2-accuracy": Row(GPU, accuracy.measure_step),
    "lines": Row(GPU, lines.measure_steps),
    "lines-streams": Row(GPU, lines.measure_streams),
    "startup-no-cuda": Row(NEITHER, startup.measure_without_cuda),
    "startup": Row(EITHER, startup.measure_small_program),
    "startup-pytorch": Row(GPU, startup.measure_pytorch),
    "memory": Row(STANDIN, scaling.measure_memory),
    "scaling": Row(STANDIN, scaling.measure_scaling),
}
GROUPS = {"calls": list(per_call.CALLS), "jobs": list(jobs.JOBS), "cliffs": list(jobs.CLIFFS)}


def names_among(valid: Sequence[str]) -> Callable[[str], list[str]]:
    def parse(text: str) -> list[str]:
        if unknown := [name for name in text.split(",") if name not in valid]:
            raise argparse.ArgumentTypeError(f"no '{unknown[0]}' among {', '.join(valid)}")
        return text.split(",")

    return parse


def existing_file(text: str) -> Path:
    if not Path(text).is_file():
        raise argparse.ArgumentTypeError(f"there is no file {text}")
    return Path(text).resolve()


def positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError("it takes a whole number from 1")
    return int(text)


def positive_seconds(text: str) -> float:
    if not re.fullmatch(r"\d*\.?\d+", text) or float(text) == 0:
        raise argparse.ArgumentTypeError("it takes a number above 0")
    return float(text)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    rows, names = [*GROUPS, *SHARED, *jobs.ALL, *ROWS], list(TITLES)
    groups = "; ".join(f"{group} is {', '.join(members)}" for group, members in GROUPS.items())
    add("--tracer", type=existing_file, required=True, help="the libcudatrace.so to measure")
    add("--on-gpu", type=existing_file, help="workloads/calls.c, built for a real GPU")
    add("--on-standin", type=existing_file, help="the same, built for the stand-in")
    add("--rows", type=names_among(rows), help=f"some of {', '.join(rows)}; {groups}")
    add("--contenders", type=names_among(names), default=names, help=f"some of {','.join(names)}")
    add(
        "--variant",
        nargs=3,
        action="append",
        default=[],
        metavar=("NAME", "LIBRARY", "OPTIONS"),
        help="one more column: another build of the tracer, or other CUDATRACE_OPTIONS",
    )
    add("--processes", type=positive, help="for each contender (default 6)")
    add("--pairs", type=positive, help="of processes, for each job and cliff (default 3 to 20)")
    add(
        "--seconds",
        type=positive_seconds,
        help="of turns, for each job and cliff (default 1 to 16)",
    )
    add("--gpu-memory", type=positive, metavar="GIB", help="to fill (default: most of the free)")
    add("--rounds", type=positive, help="of turns, for the other rows (default 4)")
    add("--quick", action="store_true", help="2 processes, 2 rounds and smaller sizes")
    add("--nsys", type=existing_file, default=contenders.find_nsys(), help="Nsight Systems' nsys")
    add("--output", type=Path, default=Path("build/bench/results"), help="a folder for the results")
    arguments = parser.parse_args()
    for name, library, _ in arguments.variant:
        if name in TITLES or not re.fullmatch(r"[\w.-]+", name) or not Path(library).is_file():
            parser.error(f"--variant {name} needs a new, plain name and a library that exists")
    return arguments


def chosen_contenders(arguments: argparse.Namespace) -> list[Contender]:
    found = contenders.installed(arguments.tracer, arguments.nsys and str(arguments.nsys))
    return [c for c in found if c.name in (BARE, TRACED, *arguments.contenders)] + [
        Contender(name, tracer=Path(library).resolve(), tracer_options=options)
        for name, library, options in arguments.variant
    ]


def chosen_names(arguments: argparse.Namespace) -> list[str]:
    if arguments.rows:
        return [name for word in arguments.rows for name in GROUPS.get(word, [word])]
    shared = [name for name, needs in SHARED.items() if arguments.on_gpu or needs != GPU]
    return [*jobs.ALL, *shared, *ROWS]


def chosen_rows(names: list[str]) -> dict[str, Row]:
    rows = {name: row for name, row in ROWS.items() if name in names}
    if works := [work for work in SHARED if work in names]:
        needs = GPU if any(SHARED[work] == GPU for work in works) else EITHER
        return {"calls": Row(needs, partial(per_call.measure, works=works)), **rows}
    return rows


def first_line(*command: object) -> str:
    words = [str(word) for word in command]
    said = subprocess.run(words, capture_output=True, text=True).stdout.splitlines()
    return said[0] if said else f"unknown {Path(words[0]).name}"


def hardware(arguments: argparse.Namespace) -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    cores = len(os.sched_getaffinity(0))
    parts = [f"{model[1] if model else platform.machine()}, {cores} logical processors"]
    if not arguments.on_gpu:
        return f"No GPU; {parts[0]}"
    gpu = first_line("nvidia-smi", "--query-gpu=name,driver_version", "--format=csv,noheader")
    parts.insert(0, gpu.replace(", ", ", driver "))
    parts += [first_line(arguments.nsys, "--version")] if arguments.nsys else []
    parts += [f"PyTorch {torch.version}" for torch in metadata.distributions(name="torch")][:1]
    return "; ".join(parts)


def usable_gib(arguments: argparse.Namespace) -> float:
    if not arguments.on_gpu:
        return math.inf
    free_mib = first_line("nvidia-smi", "--query-gpu=memory.free", "--format=csv,noheader,nounits")
    return 0.94 * int(free_mib) / 1024 if free_mib.isdecimal() else 16


def new_bench(needs: str, arguments: argparse.Namespace, cleanup: ExitStack) -> Bench:
    simulated = needs == STANDIN or (needs == EITHER and not arguments.on_gpu)
    bench = Bench(
        contenders=chosen_contenders(arguments),
        calls_program=arguments.on_standin if simulated else arguments.on_gpu,
        simulated=simulated,
        folder=Path(cleanup.enter_context(tempfile.TemporaryDirectory(prefix="cudatrace-bench-"))),
        processes=arguments.processes or (2 if arguments.quick else 6),
        pairs=arguments.pairs or (2 if arguments.quick else None),
        seconds=arguments.seconds or (0.2 if arguments.quick else None),
        rounds=arguments.rounds or (2 if arguments.quick else 4),
        quick=arguments.quick,
    )
    if needs != NEITHER and not bench.calls_program:
        bench.notes.append(f"Not run: it needs {needs}.")
    return bench


def measured_rows(arguments: argparse.Namespace) -> Generator[tuple[str, Bench], None, None]:
    names = chosen_names(arguments)
    with ExitStack() as cleanup:
        benches = {
            name: new_bench(GPU if job.uses_torch else EITHER, arguments, cleanup)
            for name, job in jobs.ALL.items()
            if name in names
        }
        yield from ((name, bench) for name, bench in benches.items() if not bench.calls_program)
        runnable = {name: bench for name, bench in benches.items() if bench.calls_program}
        yield from paired.measure(runnable, arguments.gpu_memory or usable_gib(arguments))
        for name, row in chosen_rows(names).items():
            bench = new_bench(row.needs, arguments, cleanup)
            if row.needs == NEITHER or bench.calls_program:
                with bench.noting_failure():
                    row.measure(bench)
            yield name, bench


def keep_files(scratch: Path, kept: Path) -> None:
    """What the row put aside, and one report of each tracer."""
    kept.mkdir(exist_ok=True)
    for file in filter(Path.is_file, scratch.iterdir()):
        shutil.copy(file, kept)
    for report in scratch.glob("*/report.txt"):
        shutil.copy(report, kept / f"{report.parent.name.rpartition('-')[0]}.txt")
    shutil.rmtree(scratch, ignore_errors=True)


def main() -> int:
    arguments = parse_arguments()
    arguments.output.mkdir(parents=True, exist_ok=True)
    for variable in ("LD_PRELOAD", "CUDATRACE_OPTIONS"):
        os.environ.pop(variable, None)
    # The host waits for no simulated kernel but the one whose length is the point.
    os.environ["STANDIN_KERNELS"] = "millisecond=1ms,*=0ns"
    os.environ["TORCHINDUCTOR_COMPILE_THREADS"] = "1"  # or each process starts a pool of others
    for number in (signal.SIGTERM, signal.SIGHUP):  # a stopped workload cannot end by itself
        signal.signal(number, lambda number, _: sys.exit(128 + number))
    with closing(measured_rows(arguments)) as rows:
        return publish(rows, arguments)


def publish(rows: Iterable[tuple[str, Bench]], arguments: argparse.Namespace) -> int:
    saved: dict[str, Any] = {"hardware": hardware(arguments), "command": sys.argv, "rows": {}}
    table: list[Line] = []
    notes, status, start = "", 0, time.monotonic()
    for name, bench in rows:
        seconds, start = round(time.monotonic() - start, 1), time.monotonic()
        for text in (*map(progress, bench.lines), *bench.notes):
            print(f"bench: {name}, {seconds} s: {text}", file=sys.stderr, flush=True)
        keep_files(bench.folder, arguments.output / name)
        status |= bench.failed
        table += bench.lines
        notes += "".join(f"- `{name}`: {note}\n" for note in bench.notes)
        saved["rows"][name] = {
            "seconds": seconds,
            "simulated": bench.simulated,
            "lines": [asdict(line) for line in bench.lines],
            "notes": bench.notes,
            "raw": bench.raw,
        }
        (arguments.output / "raw.json").write_text(json.dumps(saved, ensure_ascii=False))
        (arguments.output / "table.md").write_text(
            f"{saved['hardware']}\n\n{markdown(table)}\n{notes}"
        )
    print((arguments.output / "table.md").read_text(), end="")
    return status


if __name__ == "__main__":
    sys.exit(main())

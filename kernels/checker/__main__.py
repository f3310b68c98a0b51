"""Checks the tracer on this GPU, driver and toolkit. See docs/validation.md."""

from __future__ import annotations

import argparse
import os
import resource
import shutil
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

from .build import BUILDS, BuildError, Toolchain
from .machine import probe
from .notation import NotationError, read_case
from .suite import all_cases, run_all
from .table import render
from .trial import Trial

FAILED, CANNOT_RUN = 1, 2


def find_case(name: str) -> Path:
    known = {path.stem: path for path in all_cases()}
    if name in known:
        return known[name]
    if Path(name).is_file():
        return Path(name).resolve()
    raise argparse.ArgumentTypeError(f"{name!r} is no file, nor one of {', '.join(known)}")


def find_tracer(name: str) -> Path:
    path = Path(name).resolve()
    if not path.is_file():
        raise argparse.ArgumentTypeError(f"there is no file {name!r}")
    if " " in str(path) or ":" in str(path):
        raise argparse.ArgumentTypeError(f"LD_PRELOAD cannot hold a space or a colon: {path}")
    return path


def find_nvcc(name: str) -> Path:
    if not (found := shutil.which(name)):
        raise argparse.ArgumentTypeError(f"cannot find {name!r}: install the CUDA toolkit")
    return Path(found).absolute()


def find_standin(name: str) -> Path:
    if not (Path(name) / "libcudart_static.a").is_file():
        raise argparse.ArgumentTypeError(f"{name!r} holds no simulated runtime")
    return Path(name).resolve()


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="validate", description=__doc__)
    add = parser.add_argument
    add("tracer", type=find_tracer, help="the path of libcudatrace.so")
    add("cases", nargs="*", type=find_case, help="names or files; default: the whole suite")
    add("--build", action="append", choices=BUILDS, help="default: all four")
    add("--nvcc", type=find_nvcc, default="nvcc", help="default: the one on PATH")
    add("--keep", type=Path, metavar="DIR", help="keep programs and reports in this new folder")
    add("--standin", type=find_standin, metavar="DIR", help="use the simulated CUDA in this folder")
    arguments = parser.parse_intermixed_args()
    arguments.cases = list(dict.fromkeys(arguments.cases)) or all_cases()
    if len({path.stem for path in arguments.cases}) < len(arguments.cases):
        parser.error("two of the programs have the same name")
    return arguments


def validate(arguments: argparse.Namespace, root: Path) -> int:
    standin = arguments.standin
    trials = [
        Trial(case, build, root / f"{case.name}-{build}", simulated=bool(standin))
        for case in map(read_case, arguments.cases)
        for build in (["python"] if case.is_python else dict.fromkeys(arguments.build or BUILDS))
    ]
    toolchain = Toolchain(arguments.nvcc, standin)
    machine = probe(toolchain, root)
    if machine.architecture:
        toolchain = toolchain.for_architecture(machine.architecture)
    print(f"Validating {arguments.tracer}\n{machine.description}")
    if standin:
        print("SIMULATED: this run says nothing about a real GPU")
    print(f"Compiling and running {len(trials)} trials\n", flush=True)

    run_all(trials, toolchain, machine, arguments.tracer)
    print(render(trials))
    if any(trial.verdict == "FAIL" for trial in trials):
        return FAILED
    if not any(trial.was_judged for trial in trials):
        print("Nothing ran, so nothing was validated.")
        return CANNOT_RUN
    return 0


def main() -> int:
    arguments = parse_arguments()
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # some programs crash on purpose
    if arguments.standin:
        os.environ["LD_LIBRARY_PATH"] = str(arguments.standin)
    try:
        if arguments.keep:
            arguments.keep.mkdir(parents=True)
            return validate(arguments, arguments.keep.resolve())
        with tempfile.TemporaryDirectory(prefix="cudatrace-validate-") as scratch:
            return validate(arguments, Path(scratch))
    except (NotationError, BuildError, OSError, subprocess.TimeoutExpired) as error:
        print(f"validate: {error}", file=sys.stderr)
        return CANNOT_RUN
    except KeyboardInterrupt:
        return 128 + signal.SIGINT


if __name__ == "__main__":
    sys.exit(main())

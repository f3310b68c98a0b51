"""Decides what can run here, and in what order."""

from __future__ import annotations

import importlib.util
import sys
from collections import defaultdict
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

from .build import BUILDS, SUITE, BuildError, Toolchain
from .machine import Machine, processors
from .notation import Case
from .trial import Trial


def all_cases() -> list[Path]:
    return [
        path
        for folder in ("workloads", "scenarios")
        for path in sorted((SUITE / folder).iterdir())
        if path.suffix in (".cu", ".py")
    ]


def reason_to_skip(trial: Trial, machine: Machine) -> str | None:
    if not machine.architecture:
        return machine.description
    if trial.simulated and "gpu" in trial.case.settings:
        return trial.case.settings["gpu"]
    module = trial.case.settings.get("imports")
    if module and not importlib.util.find_spec(module):
        return f"the Python module {module} is not installed"
    return None


def needs_quiet(case: Case) -> bool:
    """Other work on the GPU or the processors would spoil what it measures."""
    return any(
        expected.section == "findings" or (term.key.endswith("_ns") and term.value != "0")
        for expected in case.expectations
        for term in expected.terms
    )


def sharing_an_object(trials: list[Trial]) -> list[list[Trial]]:
    """Python programs take longest to run, and need no compiling: they come first."""
    groups = defaultdict(list)
    for trial in sorted(trials, key=lambda trial: not trial.case.is_python):
        flags = () if trial.case.is_python else BUILDS[trial.build].compile_flags
        groups[trial.case.path, flags].append(trial)
    return list(groups.values())


def prepare(trial: Trial, compiled: Path, toolchain: Toolchain) -> None:
    trial.folder.mkdir()
    if trial.case.is_python:
        trial.command = [sys.executable, str(trial.case.path)]
        return
    program = trial.folder / trial.case.name
    try:
        if not compiled.exists():
            toolchain.compile(trial.case, BUILDS[trial.build], compiled)
        toolchain.link(trial.case, BUILDS[trial.build], compiled, program)
    except BuildError as error:
        trial.problems.append(f"it does not compile: {error}")
    trial.command = [str(program)]


def run_all(trials: list[Trial], toolchain: Toolchain, machine: Machine, tracer: Path) -> None:
    compilers = ThreadPoolExecutor(processors())
    gpu = ThreadPoolExecutor(machine.programs_at_once)
    runs: list[Future[None]] = []

    def run(trial: Trial) -> None:
        trial.run_bare()
        if not trial.is_settled and not needs_quiet(trial.case):
            trial.run_traced(tracer)

    def start(group: list[Trial]) -> None:
        for trial in group:
            trial.skipped = reason_to_skip(trial, machine)
            prepare(trial, group[0].folder / "program.o", toolchain)
            if not trial.is_settled:
                runs.append(gpu.submit(run, trial))

    try:
        list(compilers.map(start, sharing_an_object(trials)))
        for future in runs:
            future.result()
    finally:  # after Ctrl-C, drop what has not started
        compilers.shutdown(cancel_futures=True)
        gpu.shutdown(cancel_futures=True)
    for trial in trials:
        if not trial.is_settled and needs_quiet(trial.case):
            trial.run_traced(tracer)

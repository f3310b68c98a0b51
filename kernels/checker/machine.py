"""What this machine can run, as a small CUDA program sees it."""

from __future__ import annotations

import os
from dataclasses import dataclass
from pathlib import Path

from .build import BUILDS, SUITE, Toolchain
from .notation import Case
from .trial import observe

BYTES_PER_PROGRAM = 3 << 30
MOST_PROGRAMS = 8


@dataclass(frozen=True)
class Machine:
    description: str  # without a GPU, the reason
    architecture: str | None = None  # None: no GPU
    programs_at_once: int = 1


def processors() -> int:
    return len(os.sched_getaffinity(0))


def probe(toolchain: Toolchain, folder: Path) -> Machine:
    case, build, program = Case(SUITE / "probe.c"), BUILDS["static"], folder / "probe"
    toolchain.compile(case, build, folder / "probe.o")
    toolchain.link(case, build, folder / "probe.o", program)
    seen = observe([str(program)])
    output = seen.output.decode(errors="replace")
    if seen.status:
        return Machine((output + seen.complaints).strip())
    description, architecture, shareable_bytes = output.splitlines()
    at_once = min(int(shareable_bytes) // BYTES_PER_PROGRAM, processors(), MOST_PROGRAMS)
    return Machine(description, architecture, max(at_once, 1))

"""What a test's markers allow it."""

from __future__ import annotations

import inspect
import re
from collections.abc import Callable
from dataclasses import dataclass

import pytest

UNITS = {"": 1, "b": 1}
for _power, _letter in enumerate("kmgt", 1):
    UNITS |= {f"{_letter}b": 1000**_power, f"{_letter}ib": 1024**_power}


def _bytes_of(size: object) -> int:
    match = re.fullmatch(r"\s*(\d+\.?\d*|\.\d+)\s*([a-z]*)\s*", str(size).lower())
    if not match or match[2] not in UNITS:
        raise ValueError(f"{size!r} is no size. Give bytes, or a text such as '24 MiB'")
    return int(float(match[1]) * UNITS[match[2]])


@dataclass
class Allowance:
    """Each method has the name and the parameters of a marker."""

    peak_bytes: int | None = None
    leaks: bool = False
    leaked_bytes: int | None = None
    errors: bool = False

    def limit_gpu_memory(self, size: object) -> None:
        self.peak_bytes = _bytes_of(size)

    def allow_gpu_leak(self, up_to: object = None, reason: str = "") -> None:
        self.leaks = True
        self.leaked_bytes = None if up_to is None else _bytes_of(up_to)

    def allow_cuda_errors(self, *, reason: str = "") -> None:
        self.errors = True


def _apply(method: Callable[..., None], item: pytest.Item) -> str | None:
    """Returns what is wrong with the marker."""
    marker = item.get_closest_marker(method.__name__)
    try:
        if marker:
            inspect.signature(method).bind(*marker.args, **marker.kwargs)
            method(*marker.args, **marker.kwargs)
    except (TypeError, ValueError) as problem:
        return f"cudatrace: the marker {method.__name__}: {problem}."
    return None


def allowance_of(item: pytest.Item) -> Allowance:
    allowed = Allowance()
    for method in (allowed.limit_gpu_memory, allowed.allow_gpu_leak, allowed.allow_cuda_errors):
        if problem := _apply(method, item):
            pytest.fail(problem, pytrace=False)
    return allowed

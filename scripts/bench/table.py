"""The results, as a Markdown table."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Optional

from contenders import TITLES


@dataclass
class Line:
    work: str
    cells: dict[str, str]
    target: str = ""
    result: str = ""


def verdict(met: Optional[bool]) -> str:
    return "not judged" if met is None else "met" if met else "**missed**"


def duration(ns: float, sign: str = "") -> str:
    scale, unit = next(
        ((s, u) for s, u in ((1e9, "s"), (1e6, "ms"), (1e3, "µs")) if abs(ns) >= s), (1, "ns")
    )
    value = ns / scale
    return f"{value:{sign}.{2 if abs(value) < 10 else 1 if abs(value) < 100 else 0}f} {unit}"


def added(times_ns: Mapping[str, float], base: str) -> dict[str, str]:
    """The time of `base`, and what each of the others adds to it."""
    return {
        name: duration(ns) if name == base else duration(ns - times_ns[base], "+")
        for name, ns in times_ns.items()
    }


def progress(line: Line) -> str:
    """A line by itself, while the table's columns are not yet known."""
    cells = [f"{TITLES.get(name, name)} {cell}" for name, cell in line.cells.items()]
    judged = [f"{line.target}: {line.result}"] if line.target else []
    return f"{line.work}: {'; '.join(cells + judged)}"


def markdown(lines: Sequence[Line]) -> str:
    used = dict.fromkeys(name for line in lines for name in line.cells)
    names = [name for name in {**TITLES, **used} if name in used]
    rows = [["Work", *(TITLES.get(name, name) for name in names), "Target", "Result"]]
    rows.append(["---"] * len(rows[0]))
    for line in lines:
        rows.append([line.work, *(line.cells.get(n, "") for n in names), line.target, line.result])
    return "".join(f"| {' | '.join(row)} |\n" for row in rows)

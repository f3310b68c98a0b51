"""The busy share, lines and ranges of a report, against a profiler's record of the same work.

A profiler slows the host, and so changes the busy share. The reference therefore comes from another
process, and is its GPU time for each step, over the wall time of the traced steps.
"""

import json
import sqlite3
import sys
from bisect import bisect
from collections import Counter
from collections.abc import Iterable, Mapping
from contextlib import closing
from dataclasses import dataclass, field, replace
from itertools import combinations
from pathlib import Path
from typing import Any

from bench import WORKLOADS, Bench
from contenders import NSYS, PROFILER, TRACED, Contender
from table import Line, verdict

from rows.accuracy import entrants, exported

STEPS = (sys.executable, str(WORKLOADS / "steps.py"))
KINDS = {
    "launch-bound": ("The GPT-2 step", 300),
    "gpu-bound": ("A GPU-bound step", 30),
    "input-bound": ("An input-bound step", 100),
}
PROFILED_STEPS, ROUNDS, TOP = 3, 5000, 5
MOST_POINTS, MOST_ERROR = 5, 0.15


@dataclass
class Times:
    busy_ns: float = 0
    lines: Counter[str] = field(default_factory=Counter)
    ranges: Counter[str] = field(default_factory=Counter)


def union_ns(intervals: Iterable[tuple[int, int]]) -> int:
    total = reached = 0
    for start, end in sorted(intervals):
        total += max(end - max(start, reached), 0)
        reached = max(reached, end)
    return total


def place_of(row: Any) -> str:
    return f"{Path(row['site']['file']).name}:{row['site']['line']}" if row["site"] else ""


def reported(report: Any) -> Times:
    times = Times(report["devices"][0]["busy_ns"])
    for row in report["lines"]:
        times.lines[place_of(row)] += row["gpu_ns"]
    times.ranges.update({row["name"]: row["gpu_ns"] for row in report["ranges"]})
    return times


def profiled(events: Any, scale: float) -> Times:
    """The backward pass belongs to the line of the last operator that had its node's number."""
    marks = {
        kind: sorted((time, text) for time, own, text in events["marks"] if own == kind)
        for kind in ("line", "range")
    }
    nodes = sorted(tuple(node) for node in events["nodes"] if node[2] >= 0)
    passes = sorted(tuple(node) for node in events["nodes"])
    called, made = dict(events["calls"]), {number: time for time, number in sorted(events["ops"])}

    def latest(items: Any, time: int) -> Any:
        return items[bisect(items, (time + 1,)) - 1]

    times = Times(scale * union_ns((start, end) for start, end, _ in events["work"]))
    for start, end, correlation in events["work"]:
        time = called[correlation]
        node_start, node_end, _ = latest(passes, time)
        origin = made[latest(nodes, time)[2]] if node_start <= time <= node_end else time
        times.lines[latest(marks["line"], origin)[1]] += round(scale * (end - start))
        times.ranges[latest(marks["range"], time)[1]] += round(scale * (end - start))
    return times


def worst_error(own: Mapping[str, int], true: Counter[str]) -> tuple[float, bool]:
    """Of the top rows; and whether those that differ by more than is allowed are in order."""
    top = true.most_common(TOP)
    in_order = all(
        own[first] > own[second]
        for (first, longer), (second, shorter) in combinations(top, 2)
        if longer > shorter * (1 + MOST_ERROR)
    )
    return max((own[name] / ns - 1 for name, ns in top), key=abs), in_order


def judge(bench: Bench, title: str, rival: str, own: Times, true: Times, wall_ns: int) -> None:
    bench.raw[title] = {TRACED: vars(own), rival: vars(true), "wall_ns": wall_ns}
    shares = {TRACED: 100 * own.busy_ns / wall_ns, rival: 100 * true.busy_ns / wall_ns}
    met = abs(shares[TRACED] - shares[rival]) <= MOST_POINTS
    cells = {name: f"{share:.1f}%" for name, share in shares.items()}
    bench.add(Line(f"{title}: busy", cells, f"within {MOST_POINTS} points", verdict(met)))
    for what in ("lines", "ranges"):
        error, in_order = worst_error(getattr(own, what), getattr(true, what))
        cell = f"{error:+.1%}, {'in' if in_order else 'out of'} order"
        met = abs(error) <= MOST_ERROR and in_order
        work = f"… the worst of its top {what}"
        bench.add(Line(work, {TRACED: cell}, f"within {MOST_ERROR:.0%}", verdict(met)))


def pair(bench: Bench, rival: str) -> list[Contender]:
    chosen = {contender.name: contender for contender in entrants(bench, rival)}
    return [replace(chosen[TRACED], tracer_options="ranges=1"), chosen[rival]]


def measure_steps(bench: Bench) -> None:
    with bench.team(STEPS, pair(bench, PROFILER) * len(KINDS)) as team:
        team.receive_all()
        runs = list(zip(KINDS, team.workers[::2], team.workers[1::2]))
        answers = {}
        for kind, traced, rival in runs:
            answers[kind] = traced.ask(kind, KINDS[kind][1])
            rival.ask(kind, PROFILED_STEPS)
            traced.commands.close()
            rival.commands.close()
        team.finish()
    for kind, traced, rival in runs:
        (rival.folder / "kernels.json").rename(bench.folder / f"{kind}.events.json")
        (traced.folder / "report.json").rename(bench.folder / f"{kind}.report.json")
    for kind, (title, steps) in KINDS.items():
        events, report = (
            json.loads((bench.folder / f"{kind}.{name}.json").read_text())
            for name in ("events", "report")
        )
        wall_ns, loading_ns = answers[kind]
        true = profiled(events, steps / PROFILED_STEPS)
        judge(bench, title, PROFILER, reported(report), true, wall_ns)
        if loading_ns:
            error = max(row["idle_ns"] for row in report["lines"]) / loading_ns - 1
            work, met = "… its loader's line, against its own clock", abs(error) <= MOST_ERROR
            bench.add(
                Line(work, {TRACED: f"{error:+.1%}"}, f"within {MOST_ERROR:.0%}", verdict(met))
            )


def measure_streams(bench: Bench) -> None:
    """Each kernel has a line of its own, and is named after its range."""
    with bench.team(bench.calls, pair(bench, NSYS)) as team:
        team.receive_all()
        traced, rival = team.workers
        wall_ns = traced.ask("pipeline", ROUNDS)[0]
        rival.ask("pipeline", ROUNDS)
        team.finish()
    report = traced.report()
    with closing(sqlite3.connect(exported(rival))) as database:
        kernels = database.execute(
            """SELECT value, start, end FROM CUPTI_ACTIVITY_KIND_KERNEL
               JOIN StringIds ON id = shortName"""
        ).fetchall()
    places = {row["name"]: place_of(row) for row in report["kernels"]}
    true = Times(union_ns((start, end) for _, start, end in kernels))
    for name, start, end in kernels:
        true.lines[places[name]] += end - start
        true.ranges[name.partition("_")[0]] += end - start
    judge(bench, "C++ on three streams", NSYS, reported(report), true, wall_ns)

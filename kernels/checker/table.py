"""The results, for people."""

from __future__ import annotations

import textwrap
from collections import Counter, defaultdict

from .trial import Trial


def grid(trials: list[Trial]) -> list[str]:
    builds = list(dict.fromkeys(trial.build for trial in trials))
    verdicts: dict[str, dict[str, str]] = defaultdict(dict)
    for trial in trials:
        verdicts[trial.case.name][trial.build] = trial.verdict
    rows = [["program", *builds]]
    rows += [[name, *(row.get(build, "-") for build in builds)] for name, row in verdicts.items()]
    widths = [max(map(len, column)) for column in zip(*rows)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]


def explanations(trials: list[Trial]) -> list[str]:
    lines = []
    skipped: dict[str, dict[str, None]] = defaultdict(dict)
    for trial in trials:
        if trial.problems:
            lines += ["", f"FAIL {trial.case.name}, {trial.build}"]
            lines += [textwrap.indent(problem, "    ") for problem in trial.problems]
        elif trial.skipped:
            skipped[trial.skipped][trial.case.name] = None
    for reason, names in skipped.items():
        listed = textwrap.fill(", ".join(names), 96)
        lines += ["", f"Skipped: {reason}", textwrap.indent(listed, "    ")]
    return lines


def totals(trials: list[Trial]) -> str:
    counts = Counter(trial.verdict for trial in trials)
    skipped = counts["skipped"] + counts["host-only"]
    line = f"{counts['ok']} passed, {counts['FAIL']} failed, {skipped} skipped"
    if counts["host-only"]:
        line += f" ({counts['host-only']} of them after their host side held)"
    return line


def render(trials: list[Trial]) -> str:
    return "\n".join([*grid(trials), *explanations(trials), "", totals(trials)])

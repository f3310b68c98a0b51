"""Reads what a program's comments announce. docs/validation.md describes the notation."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

SUMMED = {"bytes", "count", "launches", "gpu_ns", "host_ns", "peak_bytes"}
SETTINGS = r"link|options|runs|plugin|others|status|compares|gpu|standin|imports"
NUMBER = r"\d+(\.\d+)?(e\d+)?"


class NotationError(Exception):
    """A comment that cannot be read. Ignoring it would make a case pass for nothing."""


class Term(NamedTuple):
    key: str
    operator: str
    value: str


DEFAULTS = {"leaks": Term("owner", "=", "program"), "errors": Term("count", "=", "1")}


@dataclass
class Expectation:
    section: str
    terms: list[Term]
    line: int | None = None  # None: any site

    def value(self, key: str) -> str | None:
        return next((term.value for term in self.terms if term.key == key), None)

    def __str__(self) -> str:
        return f"line {self.line or '-'}: {self.section} {' '.join(map(''.join, self.terms))}"


@dataclass
class Case:
    path: Path
    expectations: list[Expectation] = field(default_factory=list)
    empty_sections: list[str] = field(default_factory=list)
    marks: dict[str, int] = field(default_factory=dict)
    settings: dict[str, str] = field(default_factory=dict)

    @property
    def name(self) -> str:
        return self.path.stem

    @property
    def is_python(self) -> bool:
        return self.path.suffix == ".py"

    @property
    def runs(self) -> list[list[str]]:
        return [arguments.split() for arguments in self.settings.get("runs", "").split("|")]


def read_term(word: str) -> Term:
    if found := re.fullmatch(r"(\w+)([=~<>@])(.+)", word):
        term = Term(*found.groups())
        if term.key not in SUMMED and term.operator in "=~@":
            return term
        comparison = rf"[<>]{NUMBER}|={NUMBER}(\+-{NUMBER}%)?"
        if term.key in SUMMED and re.fullmatch(comparison, term.operator + term.value):
            return term
    raise NotationError(f"cannot read the term {word!r}")


def read_line(case: Case, text: str, number: int) -> None:
    if found := re.search(r"(?://|#) expect none (\w+)", text):
        case.empty_sections.append(found[1])
    elif found := re.search(r"(?://|#) expect (\w+)(.*)", text):
        line = number if text[: found.start()].strip() else None
        expected = Expectation(found[1], [read_term(word) for word in found[2].split()], line)
        default = DEFAULTS.get(expected.section)
        if default and expected.value(default.key) is None:
            expected.terms.append(default)
        case.expectations.append(expected)
    elif found := re.search(r"(?://|#) mark (\w+)", text):
        case.marks[found[1]] = number
    elif found := re.match(rf"(?://|#) ({SETTINGS}): (.*)", text):
        if found[1] == "status" and not re.fullmatch(r"-?\d+", found[2]):
            raise NotationError(f"the status {found[2]!r} is not a number")
        if found[1] == "standin" and not re.fullmatch(r"\w+=\S+", found[2]):
            raise NotationError(f"{found[2]!r} is not NAME=VALUE")
        case.settings[found[1]] = found[2]


def read_case(path: Path) -> Case:
    case = Case(path)
    for number, text in enumerate(path.read_text(errors="replace").splitlines(), 1):
        try:
            read_line(case, text, number)
        except NotationError as error:
            raise NotationError(f"{path}:{number}: {error}") from None
    for expected in case.expectations:
        for term in expected.terms:
            if term.operator == "@" and term.value not in case.marks:
                raise NotationError(f"{path}: no line has the mark {term.value!r}")
    return case

"""The validation suite on the stand-in. What only a GPU can show is skipped, with the reason."""

import re
import sys
from collections import defaultdict

import harness
import pytest
from header_facts import NVCC, names_missing_from, without_comments
from tiers import long_except

SUITE = harness.ROOT / "kernels"
WORKLOADS = sorted(SUITE.glob("workloads/*.cu"))
PROGRAMS = WORKLOADS + sorted(p for p in SUITE.glob("scenarios/*") if p.suffix in (".cu", ".py"))
NEED_A_GPU = [program for program in PROGRAMS if " gpu: " in program.read_text()]
JUDGED_IN_FULL = [program for program in PROGRAMS if program not in WORKLOADS + NEED_A_GPU]
LONG_ENOUGH = 900  # seconds, for four builds on a busy machine


def validate(program, builds, *flags):
    command = [sys.executable, "-m", "kernels.checker", harness.SHIM, program.stem]
    command += ["--nvcc", NVCC, "--standin", harness.STANDIN, *flags]
    result = harness.Process(command, harness.environment(), harness.ROOT).finish(LONG_ENOUGH)
    row = re.search(rf"^{program.stem} +(.*)", result.stdout, re.MULTILINE)
    assert row and "FAIL" not in row[1], result.stdout + result.stderr

    verdict = "skipped" if program in NEED_A_GPU else "host-only" if program in WORKLOADS else "ok"
    assert row[1].split() == [verdict] * builds, result.stdout
    assert result.status == (2 if verdict == "skipped" else 0)
    if verdict != "ok":
        pytest.skip(re.search(r"Skipped: (.*)", result.stdout)[1])


@pytest.mark.parametrize(
    "program", long_except(SUITE / "workloads/vector_add.cu", PROGRAMS), ids=lambda path: path.stem
)
def test_program(program):
    validate(program, 1 if program.suffix == ".py" else 4)


@pytest.mark.parametrize("program", JUDGED_IN_FULL, ids=lambda path: path.stem)
def test_a_scenario_in_one_build(program):
    validate(program, 1, "--build", "static")


def test_the_workloads_use_every_helper():
    text = "".join(without_comments(path.read_text()) for path in SUITE.glob("workloads/*"))
    # A setting, and a type that only a handler of one's own needs: scenarios/ has that.
    assert names_missing_from(text) == {"CUDATRACE_NO_CHECKS", "cudatrace_failure"}


def test_the_workloads_expect_a_call_of_every_family():
    table = "".join(path.read_text() for path in (harness.ROOT / "shim/table").glob("*.def"))
    rows = re.findall(r"^(?!API|STATUS)\w+\((\w+), (\w+), (\w+)", table, re.MULTILINE)
    members = defaultdict(set)
    for _, symbol, family in rows:
        members[family].add(re.sub(r"(_v\d)?(_pt..)?$", "", symbol))

    text = "".join(path.read_text() for path in WORKLOADS)
    expected = set(re.findall(r"// expect calls name=(\w+)", text))
    assert len(members) > 10
    assert {family for family, names in members.items() if not names & expected} == {"LOOKUP"}
    assert "cuGetProcAddress(" in text  # a report counts what a lookup finds, not the lookup

"""The benchmark's machinery, on the stand-in. Nothing here depends on what it measures."""

import json
import math
import re
import sys

import harness
import pytest
from harness import BUILD, ROOT, SHIM

SCRIPTS = ROOT / "scripts/bench"
WORKLOAD = BUILD / "bench/calls-standin"


def bench(*flags, tracer=SHIM, env=None):
    command = [sys.executable, SCRIPTS / "run.py", "--tracer", tracer, "--on-standin", WORKLOAD]
    return harness.run([*command, "--quick", "--output", "out", *flags], env)


def rows_of(run):
    return json.loads((run.folder / "out/raw.json").read_text())["rows"]


def test_each_contender_takes_its_turns_and_the_stand_in_is_named():
    run = bench("--rows", "launch,malloc,gpt2", "--variant", "untimed", SHIM, "timing=off")
    assert run.status == 0, run.stderr
    turns = rows_of(run)["calls"]["raw"]["ns_per_call"]
    each = dict.fromkeys(["bare", "bare-again", "traced", "dump", "check", "untimed"], 4)
    assert {work: {name: len(ns) for name, ns in own.items()} for work, own in turns.items()} == {
        "launch": each,
        "malloc": each,
    }
    assert "| Empty launch (simulated CUDA) |" in run.stdout
    assert "`gpt2`: Not run: it needs a GPU." in run.stdout
    assert "empty()" in (run.folder / "out/calls/traced.txt").read_text()


def test_a_tracer_that_sees_nothing_fails_its_row_and_no_other():
    idle = harness.build_library("int nothing;", "none")
    run = bench("--rows", "launch,startup-no-cuda", tracer=idle.path)
    assert run.status == 1
    assert "`calls`: Failed: traced wrote no report" in run.stdout
    assert [len(row["lines"]) for row in rows_of(run).values()] == [0, 1]


@pytest.mark.long
def test_every_job_and_cliff_without_pytorch_runs_for_every_contender():
    run = bench(
        "--rows", "jobs,cliffs", "--seconds", "0.01", "--variant", "off", SHIM, "timing=off"
    )
    assert run.status == 0, run.stderr
    measured = {name: row for name, row in rows_of(run).items() if row["lines"]}
    assert len(measured) == 11
    for name, row in measured.items():
        turns = row["raw"]["ns_per_step"]
        pairs = {contender: len(own) for contender, own in turns.items()}
        assert pairs == dict.fromkeys(["bare", "bare-again", "traced", "dump", "check", "off"], 2)
        assert f"bench: {name}, " in run.stderr
    assert [len(own) for own in measured["first-launches"]["raw"]["ns_per_step"]["bare"]] == [1, 1]


def test_a_row_too_large_for_the_gpu_is_measured_in_batches():
    rows = ("--rows", "two-streams,small-copies", "--contenders", "bare-again,traced")
    run = bench(*rows, "--pairs", "3", "--gpu-memory", "4")
    assert run.status == 0, run.stderr
    waves = re.findall(r"s to start (.*)", run.stderr)
    assert waves == ["two-streams", "two-streams", "small-copies", "small-copies"]
    for row in rows_of(run).values():
        assert len(row["raw"]["ns_per_step"]["traced"]) == 3


def test_a_workload_that_fails_loses_no_other_row_of_its_wave():
    run = bench(
        "--rows", "event-waits,first-launches", env={"STANDIN_CALLS": "cuStreamWaitEvent=1"}
    )
    assert run.status == 1
    assert "`event-waits`: Failed: bare ended with status 1" in run.stdout
    assert [len(row["lines"]) for row in rows_of(run).values()] == [0, 1]


def test_a_job_whose_tracer_sees_nothing_has_no_figure():
    run = bench("--rows", "two-streams", tracer=harness.build_library("int nothing;", "none").path)
    assert run.status == 1
    assert "`two-streams`: Failed: traced wrote no report" in run.stdout
    assert not rows_of(run)["two-streams"]["lines"]


def test_an_unknown_row_is_refused():
    run = bench("--rows", "lunch")
    assert run.status == 2
    assert "no 'lunch' among calls, jobs, cliffs, launch" in run.stderr


def test_the_interval_is_students_over_pairs_of_processes(monkeypatch):
    monkeypatch.syspath_prepend(SCRIPTS)
    from ratio import paired_ratio

    bare = [[10, 20, 30]] * 3
    traced = [[10 * math.exp(log), 20 * math.exp(log), 999] for log in (0.01, 0.02, 0.03)]
    ratio = paired_ratio(traced, bare)
    margin = 4.303 * 0.01 / math.sqrt(3)
    expected = [math.exp(0.02 + side * margin) for side in (-1, 0, 1)]
    assert [ratio.low, ratio.mean, ratio.high] == pytest.approx(expected)


def test_a_profile_charges_the_backward_pass_to_forward_lines_and_its_own_range(monkeypatch):
    monkeypatch.syspath_prepend(SCRIPTS)
    from rows.lines import profiled, worst_error

    lines = [[1, "line", "a"], [10, "line", "b"], [21, "line", "c"]]
    events = {
        "marks": [[0, "range", "forward"], [20, "range", "backward"], *lines],
        "ops": [[2, 7], [3, 8], [11, 8]],
        "nodes": [[30, 35, 8], [36, 39, -1], [40, 45, 7]],
        "calls": [[1, 4], [2, 31], [3, 37], [4, 41], [5, 50]],
        "work": [[100, 101, 1], [100, 110, 2], [200, 300, 3], [300, 1300, 4], [2000, 2005, 5]],
    }
    true = profiled(events, 2)
    assert true.busy_ns == 2230
    assert true.lines == {"a": 2002, "b": 220, "c": 10}
    assert true.ranges == {"forward": 2, "backward": 2230}
    assert worst_error({"a": 2002, "b": 11, "c": 12}, true.lines) == (pytest.approx(-0.95), False)

"""`cudatrace top` calls a process running, or gone, only if it knows."""

import os
import time
from signal import SIGKILL

import harness
import pytest
from cli_job import job
from cli_parts import cudatrace, report, save


def top(folder):
    title, _, row = cudatrace("top", folder).stdout.splitlines()
    return title.split(", ", 1)[1], row.split("  ")[2:]


def state_in(folder):
    return next(cell.strip() for cell in top(folder)[1] if cell)


def first_snapshot(process):
    deadline = time.monotonic() + harness.TIMEOUT
    while not process.reports() and time.monotonic() < deadline:
        time.sleep(0.01)
    return process.reports()[0]


def test_a_killed_process_is_gone_even_before_it_is_waited_for():
    with job().start("work", "wait", options="interval=0.05") as process:
        first_snapshot(process)
        assert state_in(process.report_folder) == "running"
        process.send(SIGKILL)
        while state_in(process.report_folder) == "running":
            assert time.time() - process.report_folder.stat().st_mtime < harness.TIMEOUT
        assert state_in(process.report_folder) == "gone"
        process.finish()
        assert top(process.report_folder)[0] == "0 running, 0 stalled"


def test_a_process_killed_before_its_first_snapshot_is_gone(tmp_path):
    cudatrace("run", "--keep", "--folder", tmp_path, job().path, "work", "raise", 9, status=-9)
    (folder,) = tmp_path.iterdir()
    assert state_in(folder) == "gone"


@pytest.mark.parametrize(
    ("change", "state"),
    [
        (lambda space, start: f"{space}-{start}", "running"),
        (lambda space, start: f"{space}-{int(start) - 1}", "gone"),
        (lambda space, start: f"{space[::-1]}-{start}", "unknown"),
    ],
    ids=["the same process", "its pid was reused", "another container or host"],
)
def test_an_old_snapshot_whose_pid_is_in_use(tmp_path, change, state):
    with job().start("work", "wait", options="interval=0.05") as process:
        snapshot = first_snapshot(process)
        snapshot["process"]["instance"] = change(*snapshot["process"]["instance"].split("-"))
        os.utime(save(tmp_path / "old.json", snapshot), (0, 0))
        assert state_in(tmp_path) == state


@pytest.mark.parametrize(
    ("interval", "age", "title"),
    [
        (600, 900, "1 running, 0 stalled"),
        (10, 900, "0 running, 0 stalled, 1 unknown"),
        (None, 900, "0 running, 0 stalled, 1 unknown"),
    ],
)
def test_a_process_elsewhere_runs_while_its_snapshots_are_on_time(tmp_path, interval, age, title):
    facts = {"ending": "running", "exit_status": None, "interval_ns": interval and interval * 10**9}
    os.utime(save(tmp_path / "far.json", report(0, facts)), (time.time() - age,) * 2)
    assert top(tmp_path)[0] == title

"""cudatrace diff: what counts as worse."""

import pytest
from cli_job import job
from cli_parts import at, cudatrace, device, error, kernel, leak, report, save, save_all, section
from harness import MIB

PASSED = "Nothing is worse than allowed"
OLD = {"leaks": [leak(10 * MIB, 10)], "errors": [error()], "kernels": [kernel()]}


@pytest.fixture
def diff(tmp_path):
    def compare(old, new, *flags, status=None):
        paths = save(tmp_path / "old.json", old), save(tmp_path / "new.json", new)
        return cudatrace("diff", *flags, *paths, status=status)

    return compare


def verdict(done):
    line = done.stdout.splitlines()[1]
    assert done.returncode == (0 if line == PASSED else 1)
    return line


def test_real_runs_before_and_after_a_mistake(tmp_path):
    for name, steps in (("good", ["work"]), ("bad", ["work", "leak", "misuse"])):
        cudatrace("run", "--json", name, job().path, *steps, cwd=tmp_path)
    worse = cudatrace("diff", "good", "bad", cwd=tmp_path, status=1)
    assert verdict(worse) == "Worse: 2 new errors, 1.00 MiB more leaked, 1 more handle leaked"
    assert f"program.c:{job().line('leak')}" in section(worse.stdout, "New or larger leaks")[1]
    better = cudatrace("diff", "bad", "good", cwd=tmp_path)
    assert section(better.stdout, "Errors gone")
    assert section(better.stdout, "Leaks gone or smaller")


MORE_LEAKED = {"leaks": [leak(12 * MIB, 12)]}
STREAMS = {"leaks": [*OLD["leaks"], leak(0, 2, kind="stream")]}
HIGHER = {"devices": [device(80 * MIB)]}
SLOWER = {"kernels": [kernel(gpu_ns=1_500_000_000)]}
LONGER = {"process": {"duration_ns": 3 * 10**9}}


@pytest.mark.parametrize(
    ("change", "flag", "expected"),
    [
        ({}, None, PASSED),
        ({"errors": [error(count=5)]}, None, PASSED),
        ({"errors": [error(where=at("cleanup", 90))]}, None, PASSED),
        ({"errors": [error(code=2)]}, None, "Worse: 1 new error"),
        ({"faults": [{"code": 700}]}, None, "Worse: 1 new kernel fault"),
        ({"leaks": [leak(10 * MIB, 10, at(line=60))]}, None, PASSED),
        ({"leaks": [leak(where=at("other"))]}, None, "Worse: 1.00 MiB more leaked"),
        ({"leaks": [leak(99 * MIB, owner="framework")]}, None, PASSED),
        (MORE_LEAKED, None, "Worse: 2.00 MiB more leaked"),
        (MORE_LEAKED, "leak=2MiB", PASSED),
        (MORE_LEAKED, "leak=2MB", "Worse: 2.00 MiB more leaked (allowed: 2MB)"),
        (MORE_LEAKED, "leak=20%", PASSED),
        (MORE_LEAKED, "leak=19.9%", "Worse: 2.00 MiB more leaked (allowed: 19.9%)"),
        (STREAMS, "handles=1", "Worse: 2 more handles leaked (allowed: 1)"),
        (STREAMS, "handles=2", PASSED),
        ({**HIGHER, **SLOWER, **LONGER}, None, PASSED),
        (HIGHER, "peak=25%", PASSED),
        (HIGHER, "peak=10%", "Worse: peak +25.0% (allowed: 10%)"),
        (HIGHER, "peak=0", "Worse: peak +16.0 MiB (allowed: 0)"),
        (SLOWER, "gpu-time=0.5s", PASSED),
        (SLOWER, "gpu-time=250ms", "Worse: GPU time +500 ms (allowed: 250ms)"),
        (LONGER, "run-time=10%", "Worse: run time +50.0% (allowed: 10%)"),
    ],
)
def test_the_verdict_and_status(diff, change, flag, expected):
    flags = [f"--allow-{flag}"] if flag else []
    assert verdict(diff(report(**OLD), report(**{**OLD, **change}), *flags)) == expected


def test_changes_of_peak_and_time_are_shown_even_if_allowed(diff):
    text = diff(report(**OLD), report(**{**OLD, **HIGHER, **SLOWER}), status=0).stdout
    totals = [" ".join(line.split()) for line in section(text, "Totals")]
    assert {"peak 64.0 MiB 80.0 MiB +25.0%", "GPU time 1.00 s 1.50 s +50.0%"} <= set(totals)
    assert section(text, "GPU time that changed most")[0].startswith("  relax(float*, int)")


@pytest.mark.parametrize("flag", ["peak=10", "peak=-1%", "peak=5s", "gpu-time=1MiB", "leak=nan"])
def test_an_unclear_threshold_is_refused(diff, flag):
    assert "or a percentage" in diff(report(), report(), f"--allow-{flag}", status=2).stderr


def test_a_figure_that_was_not_measured_does_not_pass(diff):
    untimed = report(kernels=[kernel(gpu_ns=None)])
    done = diff(report(**OLD), untimed, "--allow-gpu-time=5%", status=2)
    assert "new.json: it records no GPU time" in done.stderr


def snapshot(seconds, *sizes):
    rows = [leak(size * MIB, where=at(line=n), until="now") for n, size in enumerate(sizes)]
    return report(process={"ending": "running", "duration_ns": seconds * 10**9}, leaks=rows)


def test_two_snapshots_are_judged_by_the_balance_of_live_memory(diff):
    assert verdict(diff(snapshot(1, 4, 2), snapshot(2, 2, 4))) == PASSED
    done = diff(snapshot(1, 4, 2), snapshot(2, 3, 8))
    assert verdict(done) == "Worse: 5.00 MiB more live"
    assert section(done.stdout, "More is live")[-1].startswith("    +6.00 MiB; was 2.00 MiB")
    assert "made before the old one" in diff(snapshot(2, 4), snapshot(1, 4)).stdout


def test_a_snapshot_does_not_make_old_leaks_look_fixed(diff):
    text = diff(report(**OLD), snapshot(1, 4)).stdout
    assert "gone" not in text
    assert "its leaks cannot be known" in text


def test_folders_are_merged_and_the_rank_is_named(tmp_path):
    old = save_all(tmp_path / "old", [report(0), report(1)])
    new = save_all(tmp_path / "new", [report(0), report(1, leaks=[leak()])])
    text = cudatrace("diff", old, new, status=1).stdout
    assert section(text, "New or larger leaks")[0].endswith("[only rank 1]")

"""The checker must fail what is wrong, and never pass what did not run."""

import os
import re
import subprocess
import sys

import harness
import pytest
from header_facts import NVCC

# Plain C, which nvcc compiles in a moment.
LEAKING = """#include <cuda_runtime_api.h>
#include <stdio.h>
#include <stdlib.h>
int main(int argc, char **argv) {
    void *block, *other;
    cudaMalloc(&other, 8); // mark other
    cudaMalloc(&block, 1000); %s
    cudaFree(other);
    %s
}
"""
TRUTH = "// expect leaks kind=device bytes=1000 count=1"


def checker(*arguments, tracer=harness.SHIM, env=None):
    command = [sys.executable, "-m", "kernels.checker", tracer, "--nvcc", NVCC, *arguments]
    return harness.run(command, env, cwd=harness.ROOT)


@pytest.fixture
def check(tmp_path):
    def run(announcement=TRUTH, ending="", head="", build="static", **how):
        (tmp_path / "case.c").write_text(f"{head}\n" + LEAKING % (announcement, ending))
        return checker(tmp_path / "case.c", "--standin", harness.STANDIN, "--build", build, **how)

    return run


def assert_fails(result, words):
    assert result.status == 1 and "0 passed, 1 failed, 0 skipped" in result.stdout, result
    assert words in result.stdout


@pytest.mark.parametrize(
    "terms", ["bytes=1000", "bytes=1010+-1% count<2", "bytes>999 call~ALLOC until=exit"]
)
@pytest.mark.parametrize("build", ["static", "stripped"])
def test_a_true_announcement_passes(check, terms, build):
    result = check(f"// expect leaks kind=device {terms}", build=build)
    assert result.status == 0 and "1 passed, 0 failed, 0 skipped" in result.stdout, result
    assert "SIMULATED" in result.stdout


@pytest.mark.parametrize(
    ("announcement", "words"),
    [
        ("", "unexpected leaks row"),
        ("// expect leaks bytes=999", "bytes is 1000"),
        ("// expect leaks bytes=1020+-1%", "bytes is 1000"),
        ("// expect leaks bytes>1000", "bytes is 1000"),
        ("// expect leaks kind=pinned", "no such row"),
        (f"\nblock = 0; {TRUTH}", "no such row"),
        (f"{TRUTH}\n// expect none calls", "unexpected calls row"),
        (f"{TRUTH}\n// expect none leeks", "no list named leeks"),
        (f"{TRUTH}\ncudaSetDevice(-1);", "unexpected errors row"),
        (f"{TRUTH}\ncudaSetDevice(-1); // expect errors related@other", "no such row"),
        (f"{TRUTH}\nnonsense", "it does not compile"),
    ],
)
def test_a_false_announcement_fails(check, announcement, words):
    assert_fails(check(announcement), words)


def test_a_stripped_build_is_held_to_the_totals(check):
    assert_fails(check(TRUTH.replace("1000", "999"), build="stripped"), "bytes is 1000")


@pytest.mark.parametrize(
    "ending", ['puts(getenv("LD_PRELOAD") ? "a" : "b");', 'return !getenv("LD_PRELOAD");']
)
def test_changed_behaviour_fails(check, ending):
    assert_fails(check(ending=ending), "behaviour changed")


def test_a_tracer_that_does_nothing_fails(check):
    assert_fails(check(tracer=harness.build_library("int nothing;", "none").path), "0 reports")


@pytest.mark.parametrize("head", ["// status: 0", "// compares: yes"])
def test_a_program_that_fails_by_itself_is_called_so(check, head):
    assert_fails(check(head=head, ending="return 1;"), "fails without the tracer")


def test_every_run_is_judged(check):
    ending = "if (*argv[1] == 'b') cudaFree(block);"
    assert_fails(check(head="// runs: a | b", ending=ending), "    b line 8: leaks")


def test_a_missing_feature_is_skipped_with_its_reason(check):
    result = check(head="// compares: yes", ending='fputs("no pools", stderr); return 77;')
    assert result.status == 2 and "Skipped: no pools" in result.stdout
    assert "0 passed, 0 failed, 1 skipped" in result.stdout


def test_without_a_device_nothing_passes(check):
    result = check(env={"CUDA_VISIBLE_DEVICES": "-1"})
    assert result.status == 2 and "Skipped: No CUDA device" in result.stdout
    assert "0 passed, 0 failed, 1 skipped\nNothing ran" in result.stdout


@pytest.mark.parametrize(
    ("announcement", "words"),
    [
        ("// expect leaks bytes", "case.c:8: cannot read the term 'bytes'"),
        ("// expect leaks bytes=many", "case.c:8: cannot read the term"),
        ("// expect leaks kind>3", "case.c:8: cannot read the term"),
        ("// expect errors related@nowhere", "no line has the mark 'nowhere'"),
        ("\n// status: fine", "case.c:9: the status 'fine' is not a number"),
        ("\n// standin: fine", "case.c:9: 'fine' is not NAME=VALUE"),
    ],
)
def test_an_unreadable_announcement_is_refused(check, announcement, words):
    result = check(announcement)
    assert result.status == 2 and words in result.stderr


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["no_such_case"], "is no file, nor one of"),
        (["--nvcc", "no-such-nvcc"], "install the CUDA toolkit"),
        (["--standin", "."], "holds no simulated runtime"),
        (["--keep", "."], "File exists"),
    ],
)
def test_a_bad_argument_is_refused(arguments, words):
    result = checker(*arguments)
    assert result.status == 2 and words in result.stderr and "Traceback" not in result.stderr


def test_make_uses_a_given_tracer_without_building_it(tmp_path):
    (tmp_path / "case.c").write_text(LEAKING % (TRUTH, ""))
    tracer = tmp_path / "libcudatrace.so"  # where make would build its own
    tracer.write_bytes(harness.SHIM.read_bytes())
    settings = [f"BUILD={tmp_path}", f"TRACER={tracer}", f"CASES={tmp_path}/case.c"]
    result = subprocess.run(
        ["make", "-s", "validate", "BUILDS=static shared", f"TOOLKIT={harness.TOOLKIT}", *settings],
        cwd=harness.ROOT,
        env={**os.environ, "MAKEFLAGS": "", "CUDA_VISIBLE_DEVICES": "-1"},
        capture_output=True,
        text=True,
    )
    assert result.returncode != 0 and re.search(r"case +skipped +skipped\n", result.stdout), result
    assert sorted(path.name for path in tmp_path.iterdir()) == ["case.c", "libcudatrace.so"]

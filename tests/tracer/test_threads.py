"""Many threads at once: exact totals, and nothing for the sanitizers to find in the shim."""

import subprocess
from pathlib import Path

import harness
import pytest
from harness import MIB, build, build_main, one

BUSY_THREADS = Path(__file__).parent / "busy_threads.c"
THREADS, ROUNDS = 4, 300
EVERYTHING = "timing=all blame=1 interval=0.01 timeline=trace.json log=/dev/null"


def assert_exact(report):
    total = THREADS * ROUNDS
    leaks = sorted((row["device"], row["bytes"], row["count"]) for row in report["leaks"])
    assert leaks == [(0, MIB, 1), (0, MIB, 1), (1, 2 * MIB, 2)]
    assert report["process"]["errors"] == total
    one(report["kernels"], name="step", launches=total, captured=total // 10)
    one(report["copies"], count=total, bytes=64 * total)
    one(report["memsets"], count=total)
    assert sum(row["launches"] for row in report["graphs"]) == total // 10


def test_totals_are_exact(any_build):
    assert_exact(build(BUSY_THREADS, any_build).trace(ROUNDS).report)


@pytest.mark.parametrize("options", ["", EVERYTHING], ids=["default", "everything"])
@pytest.mark.parametrize("kind", ["static", "shared"])
@pytest.mark.parametrize("sanitizer", ["asan", "tsan"])
def test_under_a_sanitizer(sanitizer, kind, options):
    runtime = subprocess.check_output(["gcc", f"-print-file-name=lib{sanitizer}.so"], text=True)
    preload = f"{runtime.strip()} {harness.BUILD / sanitizer / 'libcudatrace.so'}"
    # ThreadSanitizer cannot start in a widely randomised address space.
    command = ["setarch", "-R", "env", f"LD_PRELOAD={preload}", build(BUSY_THREADS, kind).path]
    env = {"ASAN_OPTIONS": "detect_leaks=0"}
    run = harness.trace([*command, ROUNDS], options, env, preload=None, compare=False)
    assert "Sanitizer" not in run.stderr
    assert_exact(run.report)


def test_the_calls_of_threads_that_have_ended_stay_counted():
    program = build_main(
        """
        for (int i = 0; i < 500; i++) {
            pthread_t thread;
            OK(pthread_create(&thread, NULL, work, NULL));
            pthread_join(thread, NULL);
        }
        OK(cudaDeviceSynchronize());
        """,
        before="""
        #include <pthread.h>
        KERNEL(step)
        static void *work(void *unused) {
            OK(LAUNCH(step, cudaStreamPerThread));
            return NULL;
        }
        """,
    )
    run = program.trace()
    assert run.calls["cudaLaunchKernel"] == 500
    one(run.report["kernels"], launches=500)

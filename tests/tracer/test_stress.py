"""Threads, fibers, signals, cancellation, forks, plugins and context ends, all at once."""

import re
import subprocess
from pathlib import Path

import harness
import pytest
from harness import build, build_library, build_main, one, select

HERE = Path(__file__).parent
PLUGIN = """
    #include "standin.h"
    void start(void) { OK(cudaFree(NULL)); }
    void work(void) {
        void *block;
        OK(cudaMallocManaged(&block, 1, cudaMemAttachGlobal)); // mark leak
    }
"""
OPTIONS = [
    "",
    "timeline=trace.json",
    "timing=all blame=1 interval=0.02 on_error=print",
    "check=1 on_fault=dump",
]
SEEDS = [*range(8), *(pytest.param(seed, marks=pytest.mark.long) for seed in range(8, 64))]
SLOW_WAITS = {"STANDIN_CALLS": "cuEventSynchronize=2ms"}


def build_stress(kind, *flags):
    program = build(HERE / "stress.c", kind, ("-rdynamic", "-Wl,-z,now", *flags))
    return program, [build_library("\n" * gap + PLUGIN) for gap in (0, 7)]


def assert_exact(run, program, plugins):
    columns = zip(*(map(int, line.split()) for line in run.stdout.splitlines()), strict=True)
    allocations, getters, launches, errors, leaks, *plugin_calls = map(sum, columns)
    (report,) = (report for report in run.reports if report["process"]["pid"] == run.pid)
    calls = {row["name"]: row["count"] for row in report["calls"]}

    def total(rows, **wanted):
        return sum(row["count"] for row in select(rows, **wanted))

    assert calls["cudaMalloc"] == allocations
    assert calls["cudaGetDeviceCount"] == getters
    assert calls["cudaEventSynchronize"] == sum(map(int, re.findall(r"waits (\d+)\n", run.stderr)))
    one(report["kernels"], name="step", launches=launches)
    assert total(report["errors"], line=program.line("error")) == total(report["errors"]) == errors
    assert total(report["leaks"], line=program.line("leak")) == leaks
    for plugin, count in zip(plugins, plugin_calls, strict=True):
        assert total(report["leaks"], file=str(plugin.source), line=plugin.line("leak")) == count
    assert total(report["leaks"]) == leaks + sum(plugin_calls)
    assert select(report["notes"], kind="blind-spot") == []


@pytest.mark.parametrize("seed", SEEDS)
def test_traced_is_as_bare_and_the_report_is_exact(seed):
    program, plugins = build_stress(("shared", "static")[seed // len(OPTIONS) % 2])
    run = program.trace(
        seed,
        60 if seed < 8 else 300,
        *(plugin.path for plugin in plugins),
        options=OPTIONS[seed % len(OPTIONS)],
        env=SLOW_WAITS,
    )
    assert_exact(run, program, plugins)


@pytest.mark.parametrize("options", ["", "check=1"])
@pytest.mark.parametrize("sanitizer", ["asan", "tsan"])
def test_under_a_sanitizer(sanitizer, options, tmp_path):
    program, plugins = build_stress("shared", "-DFOR_SANITIZERS")
    runtime = subprocess.check_output(["gcc", f"-print-file-name=lib{sanitizer}.so"], text=True)
    preload = f"{runtime.strip()} {harness.BUILD / sanitizer / 'libcudatrace.so'}"
    # ThreadSanitizer cannot start in a widely randomised address space.
    command = ["setarch", "-R", "env", f"LD_PRELOAD={preload}", program.path, 1, 60]
    command += [plugin.path for plugin in plugins]
    rules = tmp_path / "rules"
    # It sees neither the loader's lock, nor that mremap has moved a page away.
    rules.write_text("race:ld-linux\nrace:stack_reserve\n")
    env = {**SLOW_WAITS, "ASAN_OPTIONS": "detect_leaks=0", "TSAN_OPTIONS": f"suppressions={rules}"}
    # GCC 12's ThreadSanitizer sometimes crashes in its own record of stacks, with no verdict.
    for _ in range(5):
        run = harness.start(command, options, env, None, None).finish()
        if "CHECK failed: tsan_rtl_report" not in run.stderr:
            break
    assert run.status == 0, run.stderr
    assert "Sanitizer" not in run.stderr
    assert_exact(run, program, plugins)


def test_a_context_may_get_the_handle_that_another_thread_has_just_destroyed():
    program = build_main(
        """
        pthread_t threads[8];
        OK(cuInit(0));
        for (int i = 0; i < 8; i++)
            OK(pthread_create(&threads[i], NULL, churn, NULL));
        for (int i = 0; i < 8; i++)
            OK(pthread_join(threads[i], NULL));
        """,
        before="""
        #include <pthread.h>
        static void *churn(void *unused) {
            for (int i = 0; i < 5000; i++) {
                CUcontext context;
                CUdeviceptr block;
                OK(cuCtxCreate(&context, NULL, 0, 0));
                OK(cuMemAlloc(&block, 1));
                OK(cuMemFree(block));
                OK(cuCtxDestroy(context));
            }
            return unused;
        }
        """,
        flags=("-lcuda",),
    )
    report = program.trace().report
    assert (report["leaks"], report["errors"]) == ([], [])
    assert report["devices"][0]["live_bytes"] == 0

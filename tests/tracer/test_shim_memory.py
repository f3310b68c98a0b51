"""When the shim runs out of memory it says so, and the program goes on."""

import itertools
from pathlib import Path

import pytest
from harness import build_main, select

STARVING = """
    #include "shim_mappings.h"
    #include <pthread.h>
    KERNEL(step)
    static int mappings, first_refused, last_refused;
    __attribute__((constructor)) static void read_range(int argc, char **argv) {
        mappings = 0;
        first_refused = atoi(argv[1]);
        last_refused = atoi(argv[2]);
    }
    static bool on_shim_mapping(void) {
        mappings++;
        if (mappings == first_refused)
            write(2, "[refused]\\n", 10);
        return mappings < first_refused || mappings > last_refused;
    }
    static void *blocks[4000];
    static void *free_all(void *unused) {
        for (int i = 0; i < 4000; i++)
            OK(cudaFree(blocks[i]));
        return NULL;
    }
"""
TIDY_WORK = """
    pthread_t thread;
    cudaStream_t stream;
    OK(cudaStreamCreate(&stream));
    for (int i = 0; i < 4000; i++)
        OK(cudaMalloc(&blocks[i], 8));
    OK(LAUNCH(step, stream));
    OK(cudaMemsetAsync(blocks[0], 0, 8, stream));
    OK(cudaDeviceSynchronize());
    pthread_create(&thread, NULL, free_all, NULL);
    pthread_join(thread, NULL);
    OK(cudaStreamDestroy(stream));
    puts("done");
"""


@pytest.mark.parametrize("lasting", [False, True], ids=["once", "for good"])
def test_memory_may_run_out_at_any_mapping(lasting):
    flags = ("-rdynamic", f"-I{Path(__file__).parent}")
    program = build_main(TIDY_WORK, before=STARVING, flags=flags)
    outcomes = set()
    for first in itertools.count(1):
        run = program.trace(first, 10**6 if lasting else first, compare=False)
        assert run.stdout == "done\n"
        if "[refused]" not in run.stderr:
            break
        if not run.reports:
            assert "out of memory" in run.text, first
            outcomes.add("no report")
            continue
        assert run.report["leaks"] == run.report["errors"] == [], first
        outcomes.add(run.report["verdict"])
        if run.report["verdict"] == "clean":
            assert run.calls["cudaMalloc"] == run.calls["cudaFree"] == 4000, first
        else:
            notes = select(run.report["notes"], kind="blind-spot")
            assert any("out of memory" in note["text"] for note in notes), first
    assert outcomes >= ({"no report"} if lasting else {"no report", "incomplete"})

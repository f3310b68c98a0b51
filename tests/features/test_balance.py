"""Each device's memory adds up, and what this process cannot explain is not clean."""

import pytest
from feature_parts import notes, program, words
from harness import MIB, STANDIN, STANDIN_SOURCE, build_library, one

CONTEXT = 526 * MIB
RESIDENT_THREADS = 132 * 2048
JOB = """
    CUmodule module;
    OK(cudaSetDevice(0));
    if (IS("all")) {
        OK(cudaMalloc(&a, 5 * MIB));
        OK(cudaMallocAsync(&b, 8 * MIB, 0));
        OK(LAUNCH(step, 0));
    }
    if (IS("tidy")) {
        OK(cudaMalloc(&a, 5 * MIB));
        OK(cudaMemset(a, 0, 1));
        OK(LAUNCH(step, 0));
        OK(cudaFree(a));
    }
    if (IS("reset")) {
        OK(cudaMalloc(&a, 5 * MIB));
        OK(cudaMemset(a, 0, 1));
        OK(cudaFree(a));
        OK(cudaDeviceReset());
    }
    if (IS("local")) {
        OK(LAUNCH(step, 0));
        TIMES(3) OK(LAUNCH(bad, 0)); // mark local
        OK(LAUNCH(after, 0));
    }
    if (IS("asked")) {
        CUlibrary library;
        CUkernel kernel;
        CUfunction function;
        OK(cuLibraryLoadData(&library, "", 0, 0, 0, 0, 0, 0));
        OK(cuLibraryGetKernel(&kernel, library, "bad"));
        OK(cuKernelGetFunction(&function, kernel));
        OK(cuLaunchKernel((CUfunction)kernel, 1, 1, 1, 1, 1, 1, 0, 0, 0, 0)); // mark asked
        OK(cuLibraryUnload(library));
    }
    if (IS("limits")) {
        OK(cuCtxSetLimit(CU_LIMIT_STACK_SIZE, 5 * KIB)); // mark limit
        OK(cuCtxSetLimit(CU_LIMIT_MALLOC_HEAP_SIZE, 1024 * MIB));
        OK(LAUNCH(step, 0));
    }
    if (IS("modules"))
        TIMES(4) OK(cuModuleLoadData(&module, ""));
    if (IS("threads")) {
        pthread_t thread;
        pthread_create(&thread, NULL, allocate_during_load, NULL);
        OK(cuModuleLoadData(&module, ""));
        pthread_join(thread, NULL);
    }
    if (IS("graph")) {
        cudaGraph_t graph;
        cudaGraphExec_t executable;
        OK(cudaStreamCreate(&first));
        OK(cudaStreamBeginCapture(first, cudaStreamCaptureModeGlobal));
        OK(cudaMallocAsync(&a, 512 * MIB, first));
        OK(cudaStreamEndCapture(first, &graph));
        OK(cudaGraphInstantiate(&executable, graph, 0));
        OK(cudaGraphLaunch(executable, first));
    }
    if (IS("managed")) {
        OK(cudaMallocManaged(&a, 600 * MIB, cudaMemAttachGlobal));
        OK(cudaMemPrefetchAsync(a, 600 * MIB, (struct cudaMemLocation){1, 0}, 0, 0));
        if (argc == 2)
            OK(cudaFree(a));
    }
    if (IS("streams")) {
        cudaStream_t streams[600];
        TIMES(600) OK(cudaStreamCreate(&streams[i]));
        TIMES(600) OK(cudaStreamDestroy(streams[i]));
    }
    if (IS("pinned")) {
        OK(cudaMallocHost(&a, 48 * MIB));
        OK(cudaFreeHost(a));
    }
"""
THREAD = """
    #include <pthread.h>
    #include <unistd.h>
    /* A rule takes 2 MiB when the load begins, and then holds the load up. */
    static void *allocate_during_load(void *unused) {
        size_t free_bytes, total_bytes;
        OK(cudaSetDevice(0));
        do
            OK(cudaMemGetInfo(&free_bytes, &total_bytes));
        while (total_bytes - free_bytes == 526 * MIB);
        OK(cudaMalloc(&a, 1024 * MIB));
        return NULL;
    }
"""


def job():
    return program(JOB, before=THREAD)


def trace(*arguments, nvml=True, calls="", **settings):
    """The run, and its device's balance without the parts that are empty."""
    mock = build_library(STANDIN_SOURCE / "nvml.c", "none", output="libnvidia-ml.so.1").path
    # An empty library hides the machine's own.
    absent = build_library("", "none", output="libnvidia-ml.so.1").path
    folders = f"{STANDIN}:{(mock if nvml else absent).parent}"
    env = {"LD_LIBRARY_PATH": folders, "STANDIN_CALLS": calls, **settings}
    run = job().trace(*arguments, env=env)
    device = one(run.report["devices"], index=0)
    parts = {name.removesuffix("_bytes"): size for name, size in device["balance"].items() if size}
    assert sum(parts.values()) == device["used_bytes"]
    return run, parts


@pytest.mark.parametrize("nvml", [False, True])
def test_every_part_is_in_its_place(nvml):
    run, parts = trace(
        "all",
        nvml=nvml,
        calls="cuMemAlloc=1000MiB+elsewhere",
        STANDIN_CODE_MIB=10,
        STANDIN_KERNELS="step=2KiB",
    )
    assert parts == {
        "allocated": 13 * MIB,
        "rounding": MIB,
        "pool_reserve": 24 * MIB,
        "context": CONTEXT,
        "driver_objects": 10 * MIB,
        "local_memory": 1024 * RESIDENT_THREADS,
        "other_processes" if nvml else "rest": 1000 * MIB,
    }
    assert ("other processes or unexplained" in words(run.text)) != nvml


@pytest.mark.parametrize(
    "when", ["cuInit", "cuDevicePrimaryCtxRetain", "cuLaunchKernel", "cuMemFree"]
)
@pytest.mark.parametrize("nvml", ["absent", "present", "in a container"])
def test_a_neighbours_memory_is_no_alarm(when, nvml):
    pids = 1 if nvml == "in a container" else None
    calls = f"{when}=4096MiB+elsewhere@1"
    run, parts = trace("tidy", nvml=nvml != "absent", calls=calls, STANDIN_NVML_HOST_PIDS=pids)
    assert run.report["verdict"] == "clean"
    if nvml == "present":
        assert parts == {"context": CONTEXT, "other_processes": 4096 * MIB}
        assert "may include waiting for their work" in words(run.text)


@pytest.mark.parametrize("way", ["tidy", "reset"])
@pytest.mark.parametrize("neighbour", ["", ",cuInit=4096MiB+elsewhere@1"])
def test_much_memory_that_no_call_explains_is_not_clean(way, neighbour):
    run, parts = trace(way, calls="cuMemsetD8=1024MiB" + neighbour)
    assert run.report["verdict"] == "incomplete"
    # Beside a neighbour, the size of the first context is a guess.
    assert parts["rest"] == pytest.approx(1024 * MIB, abs=128 * MIB if neighbour else 0)
    assert "iB on device 0 that no call explains" in notes(run.report)


def test_a_process_that_is_alone_is_found_whatever_its_number():
    run, _ = trace("tidy", calls="cuMemsetD8=1024MiB", STANDIN_NVML_HOST_PIDS=1)
    assert run.report["verdict"] == "incomplete"


def test_a_little_unexplained_memory_is_clean():
    run, parts = trace("tidy", calls="cuMemsetD8=64MiB")
    assert (run.report["verdict"], parts["rest"]) == ("clean", 64 * MIB)
    assert "other processes" not in words(run.text).replace("other processes or unexplained", "")


@pytest.mark.parametrize("nvml", [False, True])
def test_what_a_neighbour_takes_during_a_load_is_not_the_modules(nvml):
    calls = "cuModuleLoadData=2048MiB+elsewhere@2"
    run, _ = trace("modules", nvml=nvml, calls=calls, STANDIN_CODE_MIB=32)
    held = one(run.report["leaks"], count=4)["driver_bytes"]
    assert held == 128 * MIB if nvml else held >= 128 * MIB


def test_what_another_thread_takes_during_a_load_is_not_the_modules():
    calls = "cuModuleLoadData=2MiB+200ms"
    run, parts = trace("threads", nvml=False, calls=calls, STANDIN_CODE_MIB=30)
    assert one(run.report["leaks"], kind="module")["driver_bytes"] == 32 * MIB
    assert parts == {"context": CONTEXT, "allocated": 1024 * MIB, "driver_objects": 32 * MIB}


def test_what_a_graph_allocates_is_not_also_the_drivers():
    run, parts = trace("graph", calls="cuInit=1024MiB+elsewhere@1", nvml=False)
    assert (parts["allocated"], parts.get("driver_objects")) == (512 * MIB, None)
    assert one(run.report["leaks"], kind="graph-exec")["driver_bytes"] == 0


@pytest.mark.parametrize("way", ["local", "asked"])
def test_local_memory_is_charged_to_the_launch_that_needed_it(way):
    run, parts = trace(way, STANDIN_KERNELS="bad=16KiB,after=8KiB")
    taken = 15 * 1024 * RESIDENT_THREADS
    finding = one(run.report["findings"], rule="local-memory")
    assert (finding["site"]["line"], finding["driver_bytes"]) == (job().line(way), taken)
    assert (run.report["verdict"], parts) == ("clean", {"context": CONTEXT, "local_memory": taken})


def test_raised_limits_explain_their_memory():
    run, parts = trace("limits")
    taken = 4 * 1024 * RESIDENT_THREADS
    assert parts == {"context": CONTEXT, "local_memory": taken, "driver_objects": 1024 * MIB}
    one(run.report["findings"], rule="local-memory", line=job().line("limit"), driver_bytes=taken)
    assert run.report["verdict"] == "clean"


@pytest.mark.parametrize(("kind", "size"), [("managed", "600 MiB"), ("pinned", "48.0 MiB")])
def test_a_program_without_device_memory_has_a_peak(kind, size):
    run, _ = trace(kind)
    assert run.report["verdict"] == "clean"
    assert f"peak {size} {kind}" in words(run.text)
    assert "peak 0 B" not in run.text


def test_managed_pages_on_the_device_are_not_unexplained():
    run, _ = trace("managed", "kept")
    assert "no call explains" not in notes(run.report)
    assert "managed memory and other processes 600 MiB" in words(run.text)


def test_what_the_driver_keeps_for_hundreds_of_streams_is_no_alarm():
    run, parts = trace("streams", calls="cuStreamCreate=319MiB@1")
    assert run.report["verdict"] == "clean"
    assert parts == {"context": CONTEXT + 319 * MIB}

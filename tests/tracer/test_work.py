"""Copies, memsets and launches: their counts, bytes and GPU times.

A long first kernel keeps the simulated stream busy, so that every later reading is off by the same
known amount: the stand-in's bias less the tracer's.
"""

import harness
import pytest
from harness import MIB, STANDIN_BIAS_NS, SUBTRACTED_NS, build_library, build_main, one

TO_DEVICE, TO_HOST, WITHIN = "host-to-device", "device-to-host", "device-to-device"
SETTING = """
    KERNEL(step) KERNEL(gate) KERNEL(other)
    static char host[8192], variable[64], *a, *b, *far, *pinned;
    static cudaArray_t array;
    static void prepare(void) {
        __cudaRegisterVar(step_binary, variable, NULL, "variable", 0, sizeof variable, 0, 0);
        OK(cudaSetDevice(1));
        OK(cudaMalloc((void **)&far, 8192));
        OK(cudaSetDevice(0));
        OK(cudaMalloc((void **)&a, 8192));
        OK(cudaMalloc((void **)&b, 8192));
        OK(cudaMallocHost((void **)&pinned, 8192));
        OK(cudaMallocArray(&array, &(struct cudaChannelFormatDesc){32}, 16, 16, 0));
    }
    static struct cudaMemcpy3DParms box(void *to, void *from, enum cudaMemcpyKind kind) {
        return (struct cudaMemcpy3DParms){.dstPtr = {to, 64, 64, 8}, .srcPtr = {from, 64, 64, 8},
                                          .extent = {10, 5, 3}, .kind = kind};
    }
    static int copy_box(struct cudaMemcpy3DParms plan, int async) {
        return async ? cudaMemcpy3DAsync(&plan, 0) : cudaMemcpy3D(&plan);
    }
"""
COPIES = [
    ("cudaMemcpy(a, host, 100, cudaMemcpyHostToDevice)", {TO_DEVICE: 100}),
    ("cudaMemcpy(host, a, 100, cudaMemcpyDeviceToHost)", {TO_HOST: 100}),
    ("cudaMemcpy(b, a, 100, cudaMemcpyDeviceToDevice)", {WITHIN: 100}),
    ("cudaMemcpyAsync(a, pinned, 100, cudaMemcpyHostToDevice, 0)", {TO_DEVICE: 100}),
    ("cudaMemcpyAsync(pinned, a, 100, cudaMemcpyDeviceToHost, 0)", {TO_HOST: 100}),
    ("cudaMemcpy(a + 8, host, 100, cudaMemcpyDefault)", {TO_DEVICE: 100}),
    ("cudaMemcpy(pinned + 8, a + 8, 100, cudaMemcpyDefault)", {TO_HOST: 100}),
    ("cudaMemcpyAsync(b, a, 100, cudaMemcpyDefault, 0)", {WITHIN: 100}),
    ("cudaMemcpy(host, pinned, 100, cudaMemcpyDefault)", {"host-to-host": 100}),
    ("cudaMemcpy(far, a, 100, cudaMemcpyDefault)", {"peer-to-peer": 100}),
    ("cudaMemcpyPeer(far, 1, a, 0, 100)", {"peer-to-peer": 100}),
    ("cudaMemcpyPeerAsync(far, 1, a, 0, 100, 0)", {"peer-to-peer": 100}),
    ("cudaMemcpy2D(a, 512, host, 64, 10, 4, cudaMemcpyHostToDevice)", {TO_DEVICE: 40}),
    ("cudaMemcpy2DAsync(host, 64, a, 512, 10, 4, cudaMemcpyDefault, 0)", {TO_HOST: 40}),
    ("cudaMemcpy2DToArray(array, 0, 0, host, 64, 64, 4, cudaMemcpyHostToDevice)", {TO_DEVICE: 256}),
    ("cudaMemcpy2DFromArray(a, 64, array, 0, 0, 64, 4, cudaMemcpyDefault)", {WITHIN: 256}),
    ("copy_box(box(a, host, cudaMemcpyHostToDevice), 0)", {TO_DEVICE: 150}),
    ("copy_box(box(host, a, cudaMemcpyDefault), 1)", {TO_HOST: 150}),
    ("cudaMemcpyToSymbol(variable, host, 32, 8, cudaMemcpyHostToDevice)", {TO_DEVICE: 32}),
    ("cudaMemcpyFromSymbolAsync(host, variable, 32, 0, cudaMemcpyDefault, 0)", {TO_HOST: 32}),
    ("cuMemcpyHtoA((CUarray)array, 0, host, 16)", {TO_DEVICE: 16}),
    ("cuMemcpyAtoH(host, (CUarray)array, 0, 16)", {TO_HOST: 16}),
    (
        "cudaMemcpyBatchAsync((void *[]){a, pinned, b}, (const void *[]){host, a, host},"
        " (size_t[]){1, 20, 300}, 3, NULL, NULL, 0, 0)",
        {TO_DEVICE: 301, TO_HOST: 20},
    ),
    ("!cudaMemcpy(a, host, 8193, cudaMemcpyHostToDevice)", {}),
]


def test_every_form_of_copy_has_its_direction_and_bytes(any_build):
    cases = [f"if (atoi(argv[1]) == {i}) OK({call});" for i, (call, _) in enumerate(COPIES)]
    program = build_main("\n".join(["prepare();", *cases]), any_build, SETTING)
    for i, (call, expected) in enumerate(COPIES):
        rows = program.trace(i, compare=False).report["copies"]
        assert {row["direction"]: row["bytes"] for row in rows if row["count"]} == expected, call


def test_every_form_of_memset(any_build):
    program = build_main(
        """
        prepare();
        OK(cudaMemset(a, 1, 1));
        OK(cudaMemsetAsync(a, 1, 10, 0));
        OK(cudaMemset2D(a, 512, 1, 25, 4));
        OK(cudaMemset2DAsync(a, 512, 1, 250, 4, 0));
        OK(cuMemsetD16((CUdeviceptr)a, 1, 1000));
        OK(cuMemsetD32Async((CUdeviceptr)a, 1, 1000, 0));
        OK(cuMemsetD2D32((CUdeviceptr)a, 512, 1, 100, 5));
        """,
        any_build,
        SETTING,
    )
    one(program.trace().report["memsets"], count=7, bytes=1111 + 2000 + 4000 + 2000)


def test_every_form_of_launch(any_build):
    program = build_main(
        """
        dim3 one = {1, 1, 1};
        OK(LAUNCH(step, 0));
        OK(cudaLaunchKernelExC(&(cudaLaunchConfig_t){one, one}, step, NULL));
        OK(cudaLaunchCooperativeKernel(step, one, one, NULL, 0, 0));
        OK(__cudaLaunchKernel_ptsz((cudaKernel_t)step, one, one, NULL, 0, 0));
        EXPECT(1, cudaLaunchKernel(step, one, (dim3){2048, 1, 1}, NULL, 0, 0));
        OK(cudaDeviceSynchronize());
        """,
        any_build,
        SETTING,
    )
    run = program.trace(options="timing=all")
    one(run.report["kernels"], name="step", launches=4)
    if any_build != "stripped":
        assert run.calls["cudaLaunchKernel"] == 3


BUSY = {"STANDIN_KERNELS": "gate=700ms,step=20us,other=100us", "STANDIN_FROZEN_TIME": 1}
ERROR_NS = STANDIN_BIAS_NS["busy"] - SUBTRACTED_NS["busy"]
MANY_LAUNCHES = """
    OK(LAUNCH(gate, 0));
    for (int i = 0; i < 2000; i++)
        OK(LAUNCH(step, 0));
    for (int i = 0; i < 3; i++)
        OK(LAUNCH(other, 0));
    OK(cudaDeviceSynchronize());
"""


def reading_of(launches, each_ns):
    """CUDA gives a reading as a float, which can cost a nanosecond."""
    return pytest.approx(launches * (each_ns + ERROR_NS), abs=launches)


def test_by_default_a_sample_is_timed_corrected_and_marked(any_build):
    # A stream's first work gets no marker, unless the stream is the legacy one.
    first_work = "void *word; OK(cudaMalloc(&word, 4)); OK(cudaMemset(word, 0, 4));"
    program = build_main(first_work + MANY_LAUNCHES, any_build, SETTING)
    run = program.trace(env=BUSY, compare=False)
    assert [row["name"] for row in run.report["kernels"]] == ["gate", "step", "other"]
    step = one(run.report["kernels"], name="step", launches=2000, estimated=True)
    assert 0 < step["timed"] < 500
    assert step["gpu_ns"] == reading_of(2000, 20_000)
    other = one(run.report["kernels"], name="other", timed=3, estimated=False)
    assert other["gpu_ns"] == reading_of(3, 100_000)
    assert "~40.8 ms" in run.text


def test_timing_all_times_everything():
    program = build_main(MANY_LAUNCHES, before=SETTING)
    run = program.trace(env=BUSY, options="timing=all", compare=False)
    step = one(run.report["kernels"], name="step", timed=2000, estimated=False)
    assert step["gpu_ns"] == reading_of(2000, 20_000)
    assert "~" not in run.text.partition("GPU time")[2]


def driver_calls(program, *arguments, options=""):
    """Every call that reached the driver, the shim's own included."""
    log = harness.new_folder() / "counts"
    run = program.trace(*arguments, options=options, env={"STANDIN_COUNTS": log}, compare=False)
    return run, {name: int(count) for name, count in map(str.split, log.read_text().splitlines())}


def test_timing_off_records_no_event():
    run, calls = driver_calls(build_main(MANY_LAUNCHES, before=SETTING), options="timing=off")
    assert not [name for name in calls if name.startswith("cuEvent")]
    one(run.report["kernels"], name="step", launches=2000, timed=0, gpu_ns=None)


@pytest.mark.parametrize("options", ["", "timing=all"])
def test_the_shim_never_synchronises_and_its_own_calls_are_not_shown(options):
    run, calls = driver_calls(build_main(MANY_LAUNCHES, before=SETTING), options=options)
    assert {name: n for name, n in calls.items() if "Synchronize" in name} == {
        "cuCtxSynchronize_v2": 1
    }
    assert calls["cuEventRecord"] > 0
    assert not [name for name in run.calls if "Event" in name]
    assert calls["cuDevicePrimaryCtxRetain"] == 1


def test_a_program_that_leaves_a_kernel_running_still_exits():
    program = build_main("for (int i = 0; i < 10000; i++) OK(LAUNCH(gate, 0));", before=SETTING)
    run = program.trace(env={"STANDIN_KERNELS": "gate=hang"}, options="timing=all")
    one(run.report["kernels"], launches=10000, timed=0, gpu_ns=None)


def test_the_per_thread_stream_is_the_one_timed():
    program = build_main(
        """
        OK(LAUNCH(gate, 0));
        OK(LAUNCH(other, 0));
        cudaStream_t blocking;
        OK(cudaStreamCreate(&blocking));
        OK(LAUNCH(step, blocking));
        OK(cudaStreamSynchronize(blocking));
        EXPECT(600, cudaStreamQuery(0)); /* an event in the legacy stream would have joined them */
        """,
        "per-thread",
        SETTING,
    )
    run = program.trace(env={"STANDIN_KERNELS": "gate=hang"}, options="timing=all")
    assert len(run.report["kernels"]) == 3


def test_streams_of_several_devices_are_timed_in_their_own_contexts():
    program = build_main(
        """
        cudaStream_t streams[2];
        for (int i = 0; i < 2; i++) {
            OK(cudaSetDevice(i));
            OK(cudaStreamCreate(&streams[i]));
            OK(LAUNCH(gate, streams[i]));
        }
        for (int i = 0; i < 10; i++)
            OK(LAUNCH(other, streams[i % 2]));
        for (int i = 0; i < 2; i++)
            OK(cudaStreamSynchronize(streams[i]));
        int device;
        OK(cudaGetDevice(&device));
        EXPECT(1, device);
        """,
        before=SETTING,
    )
    report = program.trace(env=BUSY, options="timing=all", compare=False).report
    other = one(report["kernels"], name="other", timed=10)
    assert other["gpu_ns"] == reading_of(10, 100_000)


def test_bandwidth_comes_from_gpu_time():
    program = build_main(
        """
        OK(cudaMalloc((void **)&a, MIB));
        OK(cudaMallocHost((void **)&pinned, MIB));
        OK(cudaMemcpy(pinned, a, MIB, cudaMemcpyDeviceToHost)); /* maps the host's pages */
        OK(LAUNCH(gate, 0));
        for (int i = 0; i < 4; i++)
            OK(cudaMemcpyAsync(a, pinned, MIB, cudaMemcpyHostToDevice, 0));
        OK(cudaDeviceSynchronize());
        """,
        before=SETTING,
    )
    copies = one(program.trace(env=BUSY, compare=False).report["copies"], direction=TO_DEVICE)
    seconds = MIB / 25e9 + 1e-6 + ERROR_NS / 1e9
    assert copies["bytes_per_second"] == pytest.approx(MIB / seconds, rel=0.0001)


@pytest.mark.parametrize("call", ["cuEventCreate", "cuEventRecord", "cuEventElapsedTime"])
def test_when_the_shims_own_call_fails_the_program_sees_nothing(call):
    program = build_main(MANY_LAUNCHES + "OK(cudaGetLastError());", before=SETTING)
    report = program.trace(env={"STANDIN_CALLS": f"{call}=2"}).report
    assert report["errors"] == report["probes"] == []
    one(report["kernels"], name="step", launches=2000, timed=0, gpu_ns=None)


def test_host_time_is_per_function_and_getters_are_only_counted(build_with_lines):
    program = build_main(
        """
        int device;
        OK(cudaMalloc((void **)&a, 1));
        OK(cudaFree(a));
        for (int i = 0; i < 1000; i++)
            OK(cudaGetDeviceCount(&device));
        """,
        build_with_lines,
        SETTING,
    )
    calls = program.trace(env={"STANDIN_CALLS": "cuMemFree=30ms"}).report["calls"]
    assert one(calls, name="cudaFree")["host_ns"] >= 30_000_000
    assert not one(calls, name="cudaGetDeviceCount", count=1000)["host_ns"]


def test_a_kernel_handle_that_is_reused_gets_its_new_name():
    program = build_main(
        """
        OK(cudaFree(NULL));
        for (int i = 0; i < 6; i++) {
            CUmodule module;
            CUfunction function;
            OK(cuModuleLoadData(&module, "image"));
            OK(cuModuleGetFunction(&function, module, i % 3 ? "second" : "first_"));
            OK(cuLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, 0, NULL, NULL));
            OK(cuModuleUnload(module));
        }
        """
    )
    kernels = program.trace().report["kernels"]
    assert {row["name"]: row["launches"] for row in kernels} == {"first_": 2, "second": 4}


def test_a_handle_may_be_reused_before_another_threads_unload_has_returned():
    slow_to_return = build_library(
        """
        #include <dlfcn.h>
        void (*after_unload)(void);
        int cuModuleUnload(void *module) {
            int (*next)(void *) = dlsym(RTLD_NEXT, "cuModuleUnload");
            int status = next(module);
            after_unload();
            return status;
        }
        """,
        "none",
    )
    program = build_main(
        """
        *(void **)dlsym(RTLD_DEFAULT, "after_unload") = run_on_another_thread;
        OK(cuModuleUnload(run("first_")));
        """,
        before="""
        #include <dlfcn.h>
        #include <pthread.h>
        static void *run(void *name) {
            CUmodule module;
            CUfunction function;
            OK(cudaFree(NULL));
            OK(cuModuleLoadData(&module, "image"));
            OK(cuModuleGetFunction(&function, module, name));
            printf("%p\\n", (void *)function);
            OK(cuLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, 0, NULL, NULL));
            return module;
        }
        static void run_on_another_thread(void) {
            pthread_t thread;
            OK(pthread_create(&thread, NULL, run, "second"));
            OK(pthread_join(thread, NULL));
        }
        """,
    )
    one_heap = {"GLIBC_TUNABLES": "glibc.malloc.tcache_count=0:glibc.malloc.arena_max=1"}
    preload = f"{harness.SHIM} {slow_to_return.path}"
    run = program.trace(env=one_heap, preload=preload, compare=False)
    first, second = run.stdout.split()
    assert first == second
    assert {row["name"]: row["launches"] for row in run.report["kernels"]} == {
        "first_": 1,
        "second": 1,
    }

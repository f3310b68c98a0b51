"""Timing must not change which work overlaps."""

import harness
import pytest
from harness import one

FROZEN = {"STANDIN_FROZEN_TIME": 1, "STANDIN_KERNELS": "step=2ms,bad=hang"}
ONE_QUEUE = {"CUDA_DEVICE_MAX_CONNECTIONS": 1}
SETTING = """
    #include <string.h>
    #define TIMES(count) for (int i = 0; i < (count); i++)
    KERNEL(step)
    KERNEL(bad)
    static cudaStream_t streams[32];
    static void create(int i) {
        OK(cudaStreamCreateWithFlags(&streams[i], cudaStreamNonBlocking));
    }
    static void launch_early(const void *kernel, int is_allowed) {
        CUlaunchAttribute early = {CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION};
        early.value.programmaticStreamSerializationAllowed = is_allowed;
        CUlaunchConfig config = {1, 1, 1, 32, 1, 1, 0, streams[0], &early, 1};
        OK(cuLaunchKernelEx(&config, (CUfunction)kernel, NULL, NULL));
    }
    static const void *function(const char *name) {
        static CUmodule module;
        CUfunction found;
        if (!module)
            OK(cuModuleLoadData(&module, "image"));
        OK(cuModuleGetFunction(&found, module, name));
        return found;
    }
    /* Prints the milliseconds of simulated time since its last call, once all work is over. */
    static void lap(void) {
        static cudaEvent_t last;
        cudaEvent_t now;
        float milliseconds;
        OK(cudaEventCreate(&now));
        OK(cudaDeviceSynchronize());
        OK(cudaEventRecord(now, 0));
        OK(cudaDeviceSynchronize());
        if (last && cudaEventElapsedTime(&milliseconds, last, now) == cudaSuccess)
            printf("%.0f ", milliseconds);
        last = now;
    }
"""


def program(body):
    return harness.build_main(body, before=SETTING)


ROUNDS = """
    int count = atoi(argv[1]), creates_late = argc > 2;
    TIMES(creates_late ? 0 : count) create(i);
    lap();
    for (int round = 0; round < 3; round++) {
        TIMES(count) {
            if (creates_late && round == 0)
                create(i);
            OK(LAUNCH(step, streams[i]));
        }
        lap();
    }
"""


@pytest.mark.parametrize("creation", [(), ("late",)])
@pytest.mark.parametrize("count, env", [(7, {}), (9, {}), (32, {}), (2, ONE_QUEUE)])
def test_streams_overlap_as_they_do_bare(count, env, creation):
    assert program(ROUNDS).trace(count, *creation, env=FROZEN | env).stdout == "2 2 2 "


def test_timing_all_does_serialise_them_and_says_so():
    run = program(ROUNDS).trace(2, env=FROZEN | ONE_QUEUE, options="timing=all", compare=False)
    assert run.stdout == "4 4 4 "
    assert "can change which work overlaps" in " ".join(run.text.split())


def test_a_kernel_that_waits_for_a_later_one_does_not_hold_it_up():
    body = """
        OK(LAUNCH(bad, 0));
        create(0);
        OK(LAUNCH(step, streams[0]));
        OK(cudaStreamSynchronize(streams[0]));
        puts("done");
    """
    assert program(body).trace(env=FROZEN | ONE_QUEUE).stdout == "done\n"


@pytest.mark.parametrize("leader", ["step", "step_before"])
def test_dependent_launches_still_start_early(leader):
    body = """
        create(0);
        lap();
        for (int round = 0; round < 4; round++) {
            launch_early(function(argv[1]), 0);
            TIMES(8) launch_early(function("step"), 1);
            lap();
        }
    """
    assert program(body).trace(leader, env=FROZEN).stdout == "10 " * 4


def test_a_kernel_that_no_dependent_launch_follows_still_gets_markers():
    body = """
        create(0);
        TIMES(10) {
            launch_early(function("step"), 1);
            launch_early(function("plain"), 0);
            launch_early(function("step"), 0);
        }
        OK(cudaDeviceSynchronize());
    """
    report = program(body).trace(env=FROZEN).report
    assert one(report["kernels"], name="plain")["timed"] >= 9


def test_work_without_markers_is_timed_to_a_quarter_or_better():
    body = """
        create(0);
        TIMES(6) OK(LAUNCH(step, streams[0]));
        OK(cudaDeviceSynchronize());
    """
    report = program(body).trace(env=ONE_QUEUE | {"STANDIN_KERNELS": "step=200ms"}).report
    assert one(report["kernels"])["gpu_ns"] == pytest.approx(1200e6, rel=0.25)


def test_work_that_could_not_be_timed_has_its_reason():
    run = program("OK(LAUNCH(bad, 0));").trace(env=FROZEN | ONE_QUEUE)
    one(run.report["kernels"], gpu_ns=None, not_timed="shared-queues")
    assert "share hardware queues" in " ".join(run.text.split())


def test_a_kernel_that_never_ends_costs_no_other_streams_timings():
    body = """
        create(0);
        create(1);
        TIMES(5000) OK(LAUNCH(bad, streams[0]));
        TIMES(10) {
            OK(LAUNCH(step, streams[1]));
            OK(cudaStreamSynchronize(streams[1]));
        }
    """
    report = program(body).trace(env=FROZEN, options="timing=all").report
    one(report["kernels"], name="step", timed=10)


QUEUED = """
    create(0);
    create(1);
    TIMES(2) OK(LAUNCH(bad, streams[i]));
    TIMES(10) {
        OK(cudaDeviceSynchronize());
        if (argc > 1)
            OK(LAUNCH(tiny, streams[1]));
        OK(cudaDeviceSynchronize());
        OK(LAUNCH(step, streams[0]));
        OK(LAUNCH(tiny, streams[1]));
    }
    OK(cudaDeviceSynchronize());
"""


def trace_queued(*arguments):
    env = FROZEN | {"STANDIN_KERNELS": "step=9ms+fills,tiny=5us"}
    return harness.build_main(QUEUED, before=SETTING + "KERNEL(tiny)").trace(*arguments, env=env)


def test_waiting_for_another_streams_kernel_is_not_a_kernels_own_time():
    kernels = trace_queued("also alone").report["kernels"]
    tiny = one(kernels, name="tiny", launches=20, estimated=True, may_include_waiting=False)
    # On an idle stream the host's time is subtracted, and a busy host makes that too much.
    assert 20 * 1000 < tiny["gpu_ns"] <= 20 * 5000
    assert tiny["waiting_ns"] == pytest.approx(10 * 9e6, rel=0.01)
    one(kernels, name="step", waiting_ns=0, may_include_waiting=False)


def test_a_kernel_that_never_ran_alone_is_said_to_include_waiting():
    run = trace_queued()
    one(run.report["kernels"], name="tiny", may_include_waiting=True)
    assert "may include waiting" in run.text

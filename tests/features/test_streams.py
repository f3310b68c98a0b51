"""The record of what each stream was given, has finished and waits for, and who reads it."""

import harness
import pytest
from feature_parts import program
from harness import build_main, one, select

MS = 1_000_000
SETTING = """
    #include <unistd.h>
    #define TIMES(count) for (int i = 0; i < (count); i++)
    KERNEL(step) KERNEL(other) KERNEL(bad)
    static cudaStream_t new_stream(void) {
        cudaStream_t stream;
        OK(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
        return stream;
    }
    static cudaEvent_t new_event(unsigned flags) {
        cudaEvent_t event;
        OK(cudaEventCreateWithFlags(&event, flags | cudaEventDisableTiming));
        return event;
    }
"""
ONE_QUEUE = {"CUDA_DEVICE_MAX_CONNECTIONS": 1}


def suspects_after(waits):
    """Nothing is timed, so only the program's own waits tell what has finished."""
    body = f"""
        cudaStream_t a = new_stream(), b = new_stream(), c = new_stream();
        cudaEvent_t done = new_event(cudaEventInterprocess), next = new_event(0);
        OK(LAUNCH(step, a));
        OK(cudaEventRecord(done, a));
        {waits}
        OK(LAUNCH(bad, a));
        EXPECT(cudaErrorIllegalAddress, cudaDeviceSynchronize());
    """
    env = {"STANDIN_KERNELS": "bad=fault"}
    fault = one(
        build_main(body, before=SETTING).trace(env=env, options="timing=off").report["faults"]
    )
    names = {row["kernel"] for row in fault["suspects"]}
    assert fault["kernel"] == ("bad" if names == {"bad"} else None)
    return names


@pytest.mark.parametrize(
    "waits",
    [
        "OK(cudaEventSynchronize(done));",
        "while (cudaEventQuery(done) != cudaSuccess) {}",
        "OK(cudaStreamWaitEvent(b, done, 0)); OK(cudaStreamSynchronize(b));",
        """OK(cudaStreamWaitEvent(b, done, 0)); OK(cudaEventRecord(next, b));
           OK(cudaStreamWaitEvent(c, next, 0)); OK(cudaStreamSynchronize(c));""",
        # A stream waits for the record of that moment, and not for a later one.
        """OK(cudaStreamWaitEvent(b, done, 0)); OK(cudaEventRecord(done, c));
           OK(cudaStreamSynchronize(b));""",
        """TIMES(100) { OK(cudaStreamWaitEvent(b, done, 0)); OK(cudaEventRecord(next, b));
                        OK(cudaStreamWaitEvent(a, next, 0)); OK(cudaEventRecord(done, a)); }
           OK(cudaStreamSynchronize(b));""",
    ],
    ids=["synchronize", "query", "stream", "two-streams", "recorded-again", "to-and-fro"],
)
def test_a_wait_through_an_event_clears_the_launches_before_it(waits):
    assert suspects_after(waits) == {"bad"}


@pytest.mark.parametrize(
    "waits",
    [
        "OK(cudaStreamWaitEvent(b, done, 0));",
        "OK(cudaStreamSynchronize(b)); OK(cudaStreamWaitEvent(b, done, 0));",
        "OK(cudaEventRecord(done, b)); OK(cudaEventSynchronize(done));",
        """OK(cudaEventRecord(next, b)); OK(cudaStreamWaitEvent(b, done, 0));
           OK(cudaEventSynchronize(next));""",
        "OK(cudaEventDestroy(done)); OK(cudaEventSynchronize(new_event(0)));",
        """OK(cudaStreamWaitEvent(b, done, 0)); OK(cudaStreamDestroy(b));
           OK(cudaStreamSynchronize(new_stream()));""",
        """cudaIpcEventHandle_t handle; OK(cudaIpcGetEventHandle(&handle, done));
           OK(cudaEventSynchronize(done));""",
    ],
    ids=["unawaited", "too-early", "elsewhere", "before", "new-event", "new-stream", "shared"],
)
def test_a_wait_that_need_not_cover_a_launch_leaves_it_a_suspect(waits):
    assert suspects_after(waits) == {"step", "bad"}


def test_a_wait_for_an_event_does_not_clear_what_came_after_its_record():
    assert suspects_after("OK(LAUNCH(other, a)); OK(cudaEventSynchronize(done));") == {
        "other",
        "bad",
    }


REUSED = """
    cudaStream_t old = new_stream();
    OK(LAUNCH(other, old));
    OK(cudaEventRecord(next, old));
    OK(cudaStreamDestroy(old));
    cudaStream_t fresh = new_stream();
    EXPECT(1, fresh == old);
    %s
    OK(LAUNCH(step, fresh));
    OK(cudaStreamSynchronize(fresh));
    OK(cudaEventSynchronize(done));
"""


@pytest.mark.parametrize(
    ("wait", "suspects"),
    [
        ("", {"other", "step", "bad"}),
        ("OK(cudaEventSynchronize(next));", {"bad"}),
        ("OK(cudaDeviceSynchronize());", {"bad"}),
    ],
)
def test_a_stream_that_got_a_destroyed_ones_handle_says_nothing_of_its_work(wait, suspects):
    assert suspects_after(REUSED % wait) == suspects


def test_a_device_wide_wait_clears_every_stream():
    waits = "TIMES(100) OK(LAUNCH(other, new_stream())); OK(cudaDeviceSynchronize());"
    assert suspects_after(waits) == {"bad"}


@pytest.mark.parametrize("options", ["", "timing=off"])
def test_the_wait_inside_a_free_is_charged_to_its_line(options):
    made = program("""
        TIMES(20) {
            OK(cudaMalloc(&a, MIB));
            OK(cudaMalloc(&b, MIB));
            OK(LAUNCH(step, 0));
            OK(cudaFree(a)); // mark busy
            OK(cudaDeviceSynchronize());
            OK(cudaFree(b)); // mark idle
        }
    """)
    env = {"STANDIN_KERNELS": "step=40ms", "STANDIN_CALLS": "cuMemFree=1ms"}
    report = made.trace(env=env, options=options).report
    lines = report["lines"]
    row = one(lines, line=made.line("busy"), waits=20)
    assert row["wait_ns"] == pytest.approx(800 * MS, rel=0.05)
    assert select(lines, line=made.line("idle")) == []
    assert sum(row["host_ns"] for row in report["findings"]) < 30 * MS


def is_never_called_idle(body):
    report = build_main(body, before=SETTING).trace(env={"STANDIN_KERNELS": "step=100ms"}).report
    assert [row for row in report["lines"] if row["idle_ns"] + row["idle_before_ns"]] == []
    return report["devices"][0]["idle_ns"] is None


def test_work_on_a_destroyed_stream_is_not_idle_time():
    assert is_never_called_idle("""
        TIMES(8) {
            cudaStream_t stream = new_stream();
            OK(LAUNCH(step, stream));
            OK(cudaStreamDestroy(stream));
            OK(cudaDeviceSynchronize());
            OK(LAUNCH(other, 0));
        }
    """)


def test_work_on_a_stream_past_the_cap_is_not_idle_time():
    assert is_never_called_idle("""
        TIMES(2100) OK(LAUNCH(other, new_stream()));
        cudaStream_t last = new_stream();
        TIMES(12) {
            OK(LAUNCH(step, last));
            OK(cudaStreamSynchronize(last));
            OK(LAUNCH(other, 0));
        }
    """)


def test_a_stream_that_is_destroyed_after_its_work_leaves_the_busy_share_known():
    body = """
        TIMES(8) {
            cudaStream_t stream = new_stream();
            OK(LAUNCH(step, stream));
            usleep(150000);
            OK(cudaStreamDestroy(stream));
        }
    """
    report = build_main(body, before=SETTING).trace(env={"STANDIN_KERNELS": "step=100ms"}).report
    assert report["devices"][0]["busy_ns"] > report["devices"][0]["idle_ns"] > 0


def test_a_busy_share_that_one_streams_readings_contradict_is_withheld():
    """The readings are 1 ms too long here, as if the samples had missed that much work."""
    body = "TIMES(2000) { OK(LAUNCH(step, 0)); OK(cudaDeviceSynchronize()); usleep(200); }"
    made = build_main(body, before=SETTING)
    for bias_ns, is_known in ((600, True), (MS, False)):
        device = made.trace(env={"STANDIN_IDLE_BIAS_NS": bias_ns}).report["devices"][0]
        assert (device["idle_ns"] is not None) == is_known


GRAPHS = """
    static cudaGraphExec_t graph_of(cudaStream_t stream, const void *kernel) {
        cudaGraph_t graph;
        cudaGraphExec_t executable;
        OK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
        OK(cudaLaunchKernel(kernel, (dim3){1, 1, 1}, (dim3){1, 1, 1}, NULL, 0, stream));
        OK(cudaStreamEndCapture(stream, &graph));
        OK(cudaGraphInstantiate(&executable, graph, 0));
        return executable;
    }
"""


@pytest.mark.parametrize(
    "queue",
    [
        "TIMES(100) OK(cudaGraphLaunch(graph, stream));",
        "TIMES(100) OK(LAUNCH(step, stream));",
        "TIMES(100) { OK(cudaGraphLaunch(graph, stream)); OK(LAUNCH(other, stream)); }",
    ],
    ids=["graphs", "kernels", "more-than-the-ring-holds"],
)
def test_a_long_queue_that_moves_is_no_stall(queue):
    body = f"""
        cudaStream_t stream = new_stream();
        cudaGraphExec_t graph = graph_of(stream, step);
        {queue}
        OK(cudaStreamSynchronize(stream));
    """
    made = build_main(body, before=SETTING + GRAPHS)
    run = made.trace(options="stall=1", env={"STANDIN_KERNELS": "step=30ms"}, compare=False)
    assert "Stalled" not in run.text
    assert run.report["stalls"] == []


def driver_calls(body, env):
    log = harness.new_folder() / "counts"
    run = build_main(body, before=SETTING).trace(env=env | {"STANDIN_COUNTS": log}, compare=False)
    return run, {name: int(count) for name, count in map(str.split, log.read_text().splitlines())}


def test_a_launch_does_not_wait_for_its_own_reading():
    body = """
        TIMES(32) OK(LAUNCH(step, new_stream()));
        puts("launched");
        fflush(stdout);
        _exit(0);
    """
    env = ONE_QUEUE | {"STANDIN_CALLS": "cuEventQuery=1000s"}
    assert build_main(body, before=SETTING).trace(env=env).stdout == "launched\n"


@pytest.mark.parametrize(
    "queue",
    ["OK(LAUNCH(step, a));", "TIMES(1000) OK(LAUNCH(bad, a));"],
    ids=["behind-one-long-kernel", "behind-many"],
)
def test_the_polling_thread_looks_rarely_while_work_is_queued(queue):
    body = f"""
        cudaStream_t a = new_stream(), b = new_stream();
        cudaEvent_t done = new_event(0);
        {queue}
        OK(cudaEventRecord(done, a));
        OK(cudaStreamWaitEvent(b, done, 0));
        OK(LAUNCH(other, b));
        OK(cudaDeviceSynchronize());
    """
    _, calls = driver_calls(body, ONE_QUEUE | {"STANDIN_KERNELS": "step=3s,bad=3ms"})
    # A look every 50 us would make 60,000 for each stream.
    assert 0 < calls["cuEventQuery"] < 50_000


def test_short_work_that_is_polled_gets_its_time_or_the_reason_for_none():
    body = """
        cudaStream_t stream = new_stream();
        TIMES(20000) {
            OK(LAUNCH(step, stream));
            OK(cudaStreamSynchronize(stream));
        }
    """
    run, _ = driver_calls(body, ONE_QUEUE | {"STANDIN_KERNELS": "step=30us"})
    row = one(run.report["kernels"], launches=20000)
    if row["timed"]:
        assert 10_000 < row["gpu_ns"] / 20000 < 90_000
    else:
        assert row["not_timed"] == "shared-queues"


def test_on_one_processor_short_work_does_not_wake_the_polling_thread():
    body = """
        unsigned long processor[16] = {0};
        unsigned now;
        struct rusage usage;
        OK(syscall(SYS_getcpu, &now, NULL, NULL));
        processor[now / 64] = 1UL << now % 64;
        OK(syscall(SYS_sched_setaffinity, 0, sizeof processor, processor));
        cudaStream_t stream = new_stream();
        TIMES(100000) {
            OK(LAUNCH(step, stream));
            OK(cudaStreamSynchronize(stream));
        }
        getrusage(RUSAGE_SELF, &usage);
        printf("%ld", usage.ru_nvcsw);
    """
    made = build_main(body, before="#include <sys/resource.h>\n#include <sys/syscall.h>" + SETTING)
    run = made.trace(env=ONE_QUEUE | {"STANDIN_FROZEN_TIME": 1}, compare=False)
    assert int(run.stdout) < 2000


def test_thousands_of_kernels_are_counted_exactly_and_still_sampled():
    body = """
        static CUfunction kernels[6000];
        CUmodule module;
        char name[32];
        OK(cudaFree(0));
        OK(cuModuleLoadData(&module, "image"));
        TIMES(6000) {
            sprintf(name, "kernel%d", i);
            OK(cuModuleGetFunction(&kernels[i], module, name));
        }
        for (int round = 0; round < 40; round++) {
            TIMES(6000) OK(cuLaunchKernel(kernels[i], 1, 1, 1, 1, 1, 1, 0, 0, NULL, NULL));
            OK(cudaDeviceSynchronize());
        }
    """
    run, calls = driver_calls(body, {"STANDIN_FROZEN_TIME": 1})
    assert {row["launches"] for row in run.report["kernels"]} == {40}
    assert len(run.report["kernels"]) == 6000
    assert calls["cuEventRecord"] <= 2 * 6000 * 18

"""The shim never touches a stream capture."""

import pytest
from harness import build_main, one

SETTING = """
    #include <pthread.h>
    #include <stdatomic.h>
    KERNEL(step) KERNEL(beside) KERNEL(gate)
    static cudaStream_t stream, second, apart;
    static cudaGraph_t graph;
    static void prepare(void) {
        OK(cudaStreamCreate(&stream));
        OK(cudaStreamCreate(&second));
        OK(cudaStreamCreateWithFlags(&apart, cudaStreamNonBlocking));
    }
    static size_t end_capture(void) {
        size_t nodes;
        OK(cudaStreamEndCapture(stream, &graph));
        OK(cudaGraphGetNodes(graph, NULL, &nodes));
        return nodes;
    }
"""


@pytest.mark.parametrize("options", ["timing=all", "timing=all blame=1"])
@pytest.mark.parametrize("mode", [0, 1, 2], ids=["global", "thread-local", "relaxed"])
def test_captured_work_is_counted_apart_and_the_graph_is_timed(any_build, mode, options):
    program = build_main(
        """
        void *block;
        cudaEvent_t fork, join;
        cudaGraphExec_t executable;
        prepare();
        OK(cudaMalloc(&block, 200));
        OK(cudaEventCreate(&fork));
        OK(cudaEventCreate(&join));
        OK(LAUNCH(step, stream)); /* leaves events of the shim's unread */

        OK(cudaStreamBeginCapture(stream, atoi(argv[1])));
        OK(LAUNCH(step, stream));
        OK(cudaEventRecord(fork, stream));
        OK(cudaStreamWaitEvent(second, fork, 0));
        OK(LAUNCH(step, second));
        OK(cudaMemsetAsync(block, 0, 100, second));
        OK(cudaMemcpyAsync(block, block + 100, 100, cudaMemcpyDefault, second));
        OK(LAUNCH(beside, apart));
        OK(cudaEventRecord(join, second));
        OK(cudaStreamWaitEvent(stream, join, 0));
        EXPECT(4, end_capture());

        OK(cudaGraphInstantiate(&executable, graph, 0)); // mark instantiate
        for (int i = 0; i < 5; i++)
            OK(cudaGraphLaunch(executable, stream));
        OK(cudaDeviceSynchronize());
        """,
        any_build,
        SETTING,
    )
    report = program.trace(mode, options=options).report
    assert report["errors"] == []
    one(report["kernels"], name="step", launches=1, captured=2)
    one(report["kernels"], name="beside", launches=1, captured=0)
    one(report["memsets"], count=0, bytes=0, captured=1)
    one(report["copies"], count=0, bytes=0, captured=1)
    graph = one(report["graphs"], launches=5)
    assert graph["timed"] > 0
    if any_build != "stripped":
        assert graph["site"]["line"] == program.line("instantiate")


@pytest.mark.parametrize("options", ["timing=all", "timing=all blame=1"])
def test_other_threads_work_does_not_ruin_a_global_capture(options):
    program = build_main(
        """
        pthread_t threads[2];
        prepare();
        for (int i = 0; i < 2; i++)
            pthread_create(&threads[i], NULL, work_beside, NULL);
        for (int i = 0; i < 2000 || launches < 20000; i++) {
            OK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
            OK(LAUNCH(step, stream));
            EXPECT(1, end_capture());
            OK(cudaGraphDestroy(graph));
        }
        done = 1;
        for (int i = 0; i < 2; i++)
            pthread_join(threads[i], NULL);
        """,
        before=SETTING
        + """
        static atomic_int done, launches;
        static void *work_beside(void *unused) {
            for (; !done; launches++)
                OK(LAUNCH(beside, apart));
            return NULL;
        }
        """,
    )
    run = program.trace(options=options, env={"STANDIN_KERNELS": "*=0ns"})
    assert run.report["errors"] == []


def test_the_threads_capture_mode_is_put_back():
    build_main(
        """
        enum cudaStreamCaptureMode mode = cudaStreamCaptureModeThreadLocal;
        OK(cudaThreadExchangeStreamCaptureMode(&mode));
        OK(LAUNCH(step, 0));
        OK(cudaDeviceSynchronize());
        OK(cudaThreadExchangeStreamCaptureMode(&mode));
        EXPECT(cudaStreamCaptureModeThreadLocal, mode);
        """,
        before=SETTING,
    ).trace(options="timing=all")


def test_a_capture_that_the_program_ruins_gives_its_own_errors():
    program = build_main(
        """
        prepare();
        OK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
        EXPECT(906, LAUNCH(step, cudaStreamLegacy));
        EXPECT(901, LAUNCH(step, stream));
        EXPECT(901, cudaStreamEndCapture(stream, &graph));
        OK(LAUNCH(step, stream));
        OK(cudaDeviceSynchronize());
        """,
        before=SETTING,
    )
    report = program.trace(options="timing=all").report
    assert [row["code"] for row in report["errors"]] == [906, 901, 901]
    one(report["kernels"], launches=1, captured=0)


def test_a_failure_or_a_report_during_a_capture_does_not_ruin_it():
    program = build_main(
        """
        void *block;
        prepare();
        OK(LAUNCH(step, stream));
        OK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
        OK(LAUNCH(step, stream));
        EXPECT(2, cudaMallocAsync(&block, MIB * MIB, apart));
        EXPECT(1, cudaMemsetAsync(&block, 0, 1, apart));
        if (cudatrace_shim_report)
            cudatrace_shim_report();
        EXPECT(1, end_capture());
        """,
        before=SETTING + "__attribute__((weak)) int cudatrace_shim_report(void);",
    )
    assert [row["code"] for row in program.trace().report["errors"]] == [2, 1]

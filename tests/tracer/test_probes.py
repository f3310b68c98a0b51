"""Who received a status decides whether its failure is a probe or an error."""

import pytest
from harness import STANDIN, build_library, build_main, one

FRAMEWORK = """
    #include "libraries.h"
    KERNEL(step)
    int run(void) { return LAUNCH(step, 0); }
    int try_stream(void) { return cudaStreamCreate(&(cudaStream_t){0}); }
    int try_engine(void) { return cudnnBackendFinalize(NULL); }
    int tidy(void) { return cufftDestroy(9); }
    int copy(void) { return cudaMemcpy(NULL, NULL, 1, cudaMemcpyDeviceToDevice); }
    int allocate(void) { return cudaMalloc(&(void *){0}, (size_t)1 << 50); }
    int transform(void) { return cufftExecC2C(9, NULL, NULL, 1); }
"""
NO_STREAMS = {"STANDIN_CALLS": "cuStreamCreate=999"}


def on_framework(body):
    libraries = (STANDIN / "libcudnn.so.9", STANDIN / "libcufft.so.12")
    framework = build_library(FRAMEWORK, flags=libraries, output="libtorch_cuda.so").path
    declared = "int run(), try_stream(), try_engine(), tidy(), copy(), allocate(), transform();"
    return build_main(body, "shared", declared, (framework,))


def test_whatever_a_framework_tries_and_gets_over_is_a_probe():
    program = on_framework("try_stream(); // mark tried\ntry_engine(); OK(run()); tidy();")
    report = program.trace(env=NO_STREAMS, options="on_error=abort").report
    one(report["probes"], call="cudaStreamCreate", via="PyTorch", line=program.line("tried"))
    one(report["probes"], call="cudnnBackendFinalize")
    one(report["probes"], call="cufftDestroy")
    assert report["verdict"] == "clean"


@pytest.mark.parametrize(
    ("function", "call"),
    [("copy", "cudaMemcpy"), ("allocate", "cudaMalloc"), ("transform", "cufftExecC2C")],
)
def test_a_failure_that_a_framework_must_pass_on_is_an_error(function, call):
    program = on_framework(f"{function}(); // mark bad\nOK(run());")
    one(program.trace().report["errors"], call=call, via="PyTorch", line=program.line("bad"))


@pytest.mark.parametrize(("ending", "status"), [("exit(1)", 1), ("abort()", -6)])
def test_the_failure_that_ends_the_job_is_an_error(ending, status):
    program = on_framework(f"try_engine(); OK(run());\ntry_stream(); {ending}; // mark fatal")
    report = program.trace(env=NO_STREAMS, status=status).report
    one([one(report["errors"])], call="cudaStreamCreate", line=program.line("fatal"))
    one(report["probes"], call="cudnnBackendFinalize")


def test_a_job_that_went_on_did_not_die_of_its_probe():
    program = on_framework("try_stream(); OK(run()); exit(1);")
    assert program.trace(env=NO_STREAMS, status=1).report["errors"] == []


@pytest.mark.parametrize("answers", [False, True])
def test_a_refused_update_is_a_probe_if_the_program_instantiates_anew(any_build, answers):
    program = build_main(
        """
        cudaGraph_t graph;
        cudaGraphExec_t executable;
        cudaGraphExecUpdateResultInfo why;
        OK(cudaGraphCreate(&graph, 0));
        OK(cudaGraphInstantiate(&executable, graph, 0));
        for (volatile int i = 0; i < 3; i++) {
            EXPECT(910, cudaGraphExecUpdate(executable, graph, &why));
            if (argc > 1) {
                OK(cudaGraphExecDestroy(executable));
                OK(cudaGraphInstantiate(&executable, graph, 0));
            }
        }
        OK(cudaGraphExecDestroy(executable));
        OK(cudaGraphDestroy(graph));
        """,
        any_build,
    )
    report = program.trace(
        *["answer"] * answers, env={"STANDIN_CALLS": "cuGraphExecUpdate=910"}
    ).report
    if answers and report["probes"][-1]["site"]:
        assert any("refused 3 times at" in note["text"] for note in report["notes"])
    one(report["probes" if answers else "errors"], code=910, count=3)
    assert len(report["errors"]) == (not answers)

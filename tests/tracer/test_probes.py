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


# By soname: a status that means a real failure, functions that do work, and queries.
LIBRARY_FUNCTIONS = {
    "libcublas.so.13": (
        11,
        "cublasGetVector cublasGetVectorAsync cublasGetMatrix cublasGetMatrixAsync_64"
        " cublasSetVector cublasSgetrfBatched",
        "cublasGetProperty cublasGetAtomicsMode cublasGetSmCountTarget",
    ),
    "libcublasLt.so.13": (
        7,
        "cublasLtMatmul",
        "cublasLtMatmulAlgoGetHeuristic cublasLtMatmulAlgoCheck cublasLtMatmulDescGetAttribute",
    ),
    "libcusolver.so.12": (
        6,
        "cusolverDnSgetrf cusolverDnXgetrs",
        "cusolverDnSgetrf_bufferSize cusolverDnXsyevjGetSweeps",
    ),
    "libcusparse.so.12": (
        6,
        "cusparseGather cusparseSpMM",
        "cusparseSpMM_bufferSize cusparseCsrGet",
    ),
    "libcufft.so.12": (
        6,
        "cufftXtMemcpy cufftXtSetCallbackSharedSize",
        "cufftEstimate1d cufftGetSizeMany",
    ),
    "libcudnn.so.9": (
        5000,
        "cudnnBackendPopulateCudaGraph cudnnBackendUpdateCudaGraph",
        "cudnnFindConvolutionForwardAlgorithmEx cudnnGetConvolutionForwardWorkspaceSize"
        " cudnnBackendFinalize cudnnBackendExecute",
    ),
    "libnccl.so.2": (2, "ncclGetUniqueId", "ncclGetVersion"),
}


def framework_calling(soname, status, names):
    """A program whose framework calls each of a library's functions, which all fail."""
    source = "".join(f"int {name}() {{ return {status}; }}" for name in names)
    # With a soname, the stand-in's library of that name would be loaded instead.
    linking = () if "nccl" in soname else ("-Wl,--default-symver",)
    library = build_library(source, flags=linking, output=soname).path
    calls = "".join(f"int {name}(); failed += {name}() != 0;" for name in names)
    framework = build_library(
        f"int run(void) {{ int failed = 0; {calls} return failed; }}",
        flags=(library,),
        output="libtorch_cuda.so",
    ).path
    body = f"OK(cudaFree(0)); EXPECT({len(names)}, run());"
    return build_main(body, "shared", "int run(void);", (framework, library))


@pytest.mark.parametrize("soname", LIBRARY_FUNCTIONS)
def test_a_framework_is_excused_a_librarys_queries_but_not_its_work(soname):
    status, work, queries = LIBRARY_FUNCTIONS[soname]
    report = framework_calling(soname, status, work.split() + queries.split()).trace().report
    assert {error["call"] for error in report["errors"]} == set(work.split())
    assert {probe["call"] for probe in report["probes"]} >= set(queries.split())
    assert report["verdict"] == "problems"


def test_a_framework_may_try_an_engine_that_is_not_supported():
    report = framework_calling("libcudnn.so.9", 3000, ["cudnnBackendExecute"]).trace().report
    one(report["probes"], call="cudnnBackendExecute", via="PyTorch")
    assert report["verdict"] == "clean"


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

"""cuFFT, cuSPARSE, cuDNN and NCCL: their statuses, and their handles."""

import harness
import pytest
from harness import MIB, STANDIN, build_main, one, select

LIBRARIES = ("libcufft.so.12", "libcusparse.so.12", "libcudnn.so.9", "libnccl.so.2")
SETTING = """
    #include "libraries.h"
    static void *handle, *others[3];
    static struct nccl_id id;
    static int plan;
    static size_t bytes;
"""


def using_libraries(body):
    return build_main(body, "shared", SETTING, tuple(STANDIN / name for name in LIBRARIES))


def leaks_at(report, line):
    rows = select(report["leaks"], line=line, owner="program")
    return {row["kind"]: (row["count"], row["bytes"]) for row in rows}


@pytest.mark.parametrize(
    ("call", "arguments", "name"),
    [
        ("cufftPlan1d", "&plan, 0, 0, 1", "CUFFT_INVALID_SIZE"),
        ("cufftDestroy", "7", "CUFFT_INVALID_PLAN"),
        ("cusparseSetStream", "NULL, 0", "CUSPARSE_STATUS_NOT_INITIALIZED"),
        ("cudnnSetStream", "NULL, 0", "CUDNN_STATUS_BAD_PARAM_NULL_POINTER"),
        ("cudnnBackendFinalize", "NULL", "CUDNN_STATUS_BAD_PARAM"),
        ("ncclCommInitRank", "&handle, 1, id, 1", "ncclInvalidArgument"),
    ],
)
def test_an_ignored_status_is_an_error_at_its_line(call, arguments, name):
    program = using_libraries(f"for (int i = 0; i < 3; i++) {call}({arguments}); // mark bad")
    report = program.trace().report
    one([one(report["errors"])], call=call, name=name, count=3, line=program.line("bad"))
    assert report["leaks"] == []


@pytest.mark.parametrize(
    ("create", "destroy", "size"),
    [
        ("cufftPlan1d(&plan, 1024, 0, 4)", "cufftDestroy(plan)", 32 * 1024),
        ("cusparseCreate(&handle)", "cusparseDestroy(handle)", MIB),
        ("cudnnCreate(&handle)", "cudnnDestroy(handle)", 2 * MIB),
        ("ncclCommInitRank(&handle, 2, id, 1)", "ncclCommDestroy(handle)", 6 * MIB),
        ("ncclCommSplit(others, 0, 0, &handle, NULL)", "ncclCommAbort(handle)", 6 * MIB),
        ("ncclMemAlloc(&handle, MIB)", "ncclMemFree(handle)", MIB),
    ],
)
def test_a_handle_that_is_never_destroyed_is_a_leak_with_its_memory(create, destroy, size):
    program = using_libraries(f"""
        OK(ncclGetUniqueId(&id));
        for (int i = 0; i < 3; i++) {{
            OK({create}); // mark lost
            OK({create});
            OK({destroy});
        }}
    """)
    report = program.trace().report
    assert leaks_at(report, program.line("lost")) == {"handle": (3, 0), "device": (3, 3 * size)}
    assert (len(report["leaks"]), report["errors"]) == (2, [])
    one(report["leaks"], kind="handle", call=create.split("(")[0])


def test_a_plan_holds_what_was_allocated_for_it_later():
    program = using_libraries("""
        OK(cufftCreate(&plan)); // mark plan
        OK(cufftMakePlan1d(plan, 128, 0, 1, &bytes)); // mark area
        OK(cufftCreate(&plan));
        OK(cufftMakePlan1d(plan, 128, 0, 1, &bytes));
        OK(cufftExecC2C(plan, NULL, NULL, 1));
        OK(cufftDestroy(plan));
    """)
    report = program.trace().report
    assert leaks_at(report, program.line("plan")) == {"handle": (1, 0)}
    assert leaks_at(report, program.line("area")) == {"device": (1, 1024)}
    assert len(report["leaks"]) == 2


def test_each_communicator_of_one_call_counts():
    program = using_libraries("""
        OK(ncclCommInitAll(others, 3, NULL)); // mark all
        OK(ncclCommSplit(others[0], -1, 0, &handle, NULL));
        OK(ncclCommDestroy(others[1]));
    """)
    handles = one(program.trace().report["leaks"], kind="handle")
    one([handles], count=2, line=program.line("all"))


@pytest.mark.parametrize("destroys", [False, True])
def test_in_progress_is_no_failure_and_makes_a_communicator(destroys):
    program = using_libraries(f"""
        OK(ncclGetUniqueId(&id));
        EXPECT(7, ncclCommInitRankConfig(&handle, 1, id, 0, &(struct nccl_config){{0}}));
        if ({int(destroys)})
            OK(ncclCommDestroy(handle));
    """)
    report = program.trace().report
    assert report["errors"] == select(report["probes"], code=7) == []
    assert len(select(report["leaks"], kind="handle")) == (not destroys)


def test_what_nccl_tries_on_its_own_thread_is_a_probe_even_if_the_job_then_fails():
    program = using_libraries("""
        OK(ncclCommInitAll(&handle, 1, NULL));
        OK(ncclCommDestroy(handle));
        exit(3);
    """)
    report = program.trace(env={"STANDIN_CALLS": "cuLibraryGetKernel=209"}, status=3).report
    one(report["probes"], call="cuLibraryGetKernel", code=209, via="NCCL")
    assert report["errors"] == []


def test_documented_answers_are_probes_and_floating_point_arguments_arrive():
    program = using_libraries("""
        for (int i = 0; i < 3; i++) {
            EXPECT(3000, cudnnBackendFinalize(&plan));
            EXPECT(9, cusparseXcsrilu02_zeroPivot(&plan, NULL, &plan));
            OK(cudnnSetLRNDescriptor(&plan, 5, 1e-4, 0.75, 2));
        }
    """)
    report = program.trace().report
    assert report["verdict"] == "clean"
    assert {row["name"] for row in report["probes"]} == {
        "CUDNN_STATUS_NOT_SUPPORTED",
        "CUSPARSE_STATUS_ZERO_PIVOT",
    }


def test_nccl_loaded_from_python():
    program = harness.script("""
        import ctypes
        nccl = ctypes.CDLL("libnccl.so.2")
        nccl.ncclCommInitAll(ctypes.byref(ctypes.c_void_p()), 1, None)  # mark create
    """)
    one(program.trace().report["leaks"], kind="handle", line=program.line("create"))

"""cuBLAS and its kin: failing statuses, handles, and memory allocated inside them."""

import harness
import pytest
from harness import MIB, build_library, build_main, one, select

CUBLAS = """
    #include <cublas_v2.h>
    static cublasHandle_t handle;
    static float number;
    #define MULTIPLY(size) \\
        cublasSgemm(handle, 0, 0, size, 1, 1, &number, NULL, 1, NULL, 1, &number, NULL, 1)
"""


def using_cublas(body, kind="static"):
    return build_main(body, kind, CUBLAS, ("-lcublas",))


def test_a_failing_status_is_recorded_by_name_at_its_line(build_with_lines):
    program = using_cublas(
        """
        EXPECT(1, cublasSetStream(NULL, 0)); // mark setter
        OK(cublasCreate(&handle));
        for (int i = 0; i < 2; i++)
            EXPECT(7, MULTIPLY(-1)); // mark multiply
        OK(cublasDestroy(handle));
        """,
        build_with_lines,
    )
    run = program.trace()
    assert [
        (r["call"], r["name"], r["count"], r["site"]["line"]) for r in run.report["errors"]
    ] == [
        ("cublasSetStream", "CUBLAS_STATUS_NOT_INITIALIZED", 1, program.line("setter")),
        ("cublasSgemm", "CUBLAS_STATUS_INVALID_VALUE", 2, program.line("multiply")),
    ]
    assert "libraries" in run.report["routes"]
    assert run.report["leaks"] == []


def test_a_librarys_own_cache_is_listed_apart_and_passes_the_gate():
    program = using_cublas("""
        OK(cublasCreate(&handle));
        OK(MULTIPLY(1)); // mark multiply
        OK(cublasDestroy(handle));
    """)
    report = program.trace(options="exitcode=9").report
    cache = one(report["leaks"])
    one([cache], bytes=32 * MIB, owner="library", via="cublasSgemm", line=program.line("multiply"))
    assert (report["verdict"], report["process"]["leaked_bytes"]) == ("clean", 0)
    one(one(report["devices"])["holders"], name="cuBLAS", peak_bytes=40 * MIB)
    one(report["kernels"], name="simulated_sgemm", line=program.line("multiply"))


def test_a_handle_that_was_never_destroyed_is_the_programs_leak(build_with_lines):
    program = using_cublas(
        """
        OK(cublasCreate(&handle)); // mark lost
        OK(cublasCreate(&handle));
        OK(cublasDestroy(handle));
        """,
        build_with_lines,
    )
    leaks = program.trace().report["leaks"]
    assert {(row["kind"], row["bytes"]) for row in leaks} == {("device", 8 * MIB), ("handle", 0)}
    assert leaks == select(leaks, owner="program", via="cublasCreate", line=program.line("lost"))


def test_a_failure_inside_is_one_error_with_the_librarys_status_and_its_cause():
    program = using_cublas("EXPECT(3, cublasCreate(&handle));")
    report = program.trace(env={"STANDIN_CALLS": "cuMemAlloc=2"}).report
    error = one(report["errors"])
    assert (error["name"], error["cause"]) == ("CUBLAS_STATUS_ALLOC_FAILED", "out-of-memory")
    assert report["leaks"] == []


def test_a_failure_that_the_library_copes_with_is_a_probe():
    program = using_cublas("OK(cublasCreate(&handle)); OK(MULTIPLY(1)); OK(cublasDestroy(handle));")
    report = program.trace(env={"STANDIN_CALLS": "cuMemAlloc=2@2"}).report
    assert report["verdict"] == "clean"
    one(report["probes"], call="cuMemAlloc", code=2)


def test_a_library_loaded_from_python():
    program = harness.script("""
        import ctypes
        cublas = ctypes.CDLL("libcublas.so.13")
        cublas.cublasCreate_v2(ctypes.byref(ctypes.c_void_p()))  # mark create
    """)
    one(program.trace().report["leaks"], kind="handle", line=program.line("create"))


def mock_library(soname, source):
    """A library whose symbols have the soname as their version, as NVIDIA's have."""
    flags = (f"-Wl,-soname,{soname}", "-Wl,--default-symver")
    return build_library(source, "none", flags, output=soname).path


# soname, creating, destroying, a status and its name
OTHERS = [
    ("libcublasLt.so.13", "cublasLtCreate", "cublasLtDestroy", 15, "CUBLAS_STATUS_NOT_SUPPORTED"),
    ("libcublas.so.12", "cublasXtCreate", "cublasXtDestroy", 14, "CUBLAS_STATUS_INTERNAL_ERROR"),
    (
        "libcusolver.so.12",
        "cusolverDnCreate",
        "cusolverDnDestroy",
        3,
        "CUSOLVER_STATUS_INVALID_VALUE",
    ),
    (
        "libcurand.so.10",
        "curandCreateGenerator",
        "curandDestroyGenerator",
        103,
        "CURAND_STATUS_TYPE_ERROR",
    ),
]


@pytest.mark.parametrize(("soname", "create", "destroy", "status", "name"), OTHERS)
def test_the_other_libraries(soname, create, destroy, status, name):
    library = mock_library(
        soname,
        f"""
        static long made;
        int {create}(long *handle) {{ return handle ? *handle = ++made, 0 : {status}; }}
        int {destroy}(long handle) {{ return 0; }}
        """,
    )
    program = build_main(
        f"""
        long handle;
        EXPECT({status}, {create}(NULL)); // mark error
        OK({create}(&handle)); // mark lost
        OK({create}(&handle));
        OK({destroy}(handle));
        """,
        "none",
        f"int {create}(long *), {destroy}(long);",
        (library,),
    )
    report = program.trace(env={"LD_LIBRARY_PATH": library.parent}).report
    one(report["errors"], call=create, name=name, line=program.line("error"))
    one(report["leaks"], kind="handle", owner="program", line=program.line("lost"))
    assert len(report["leaks"]) == len(report["errors"]) == 1


def test_nvrtc():
    library = mock_library("libnvrtc.so.13", "int nvrtcCompileProgram(void) { return 6; }")
    program = build_main(
        "EXPECT(6, nvrtcCompileProgram());", "none", "int nvrtcCompileProgram(void);", (library,)
    )
    report = program.trace(env={"LD_LIBRARY_PATH": library.parent}).report
    one(report["errors"], call="nvrtcCompileProgram", name="NVRTC_ERROR_COMPILATION")

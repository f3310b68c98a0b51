"""What a failed check prints and does, and the names of all statuses."""

import re
import signal

import harness
import pytest
from header_facts import REAL_LIBRARIES, without_comments

FAILING = """
    #include <cudatrace/check.h>
    int main(int argc, char **argv) {
        if (argc > 1)
            cudatrace_set_handler(cudatrace_report_and_continue);
        puts("before");
        CUDATRACE_CHECK(cudaSetDevice(-1)); // mark check
        puts("after");
    }
"""


@pytest.mark.parametrize(
    ("arguments", "status", "output"),
    [((), -signal.SIGABRT, "before\n"), (("continue",), 0, "before\nafter\n")],
)
def test_a_failure_is_one_line(arguments, status, output):
    program = harness.build(FAILING)
    result = program.run(*arguments)
    assert (result.status, result.stdout) == (status, output)
    assert result.stderr == (
        f"{program.source}:{program.line('check')}: cudaSetDevice(-1) failed with "
        "cudaErrorInvalidDevice (101): invalid device ordinal\n"
    )


def test_one_handler_serves_c_cxx_and_a_shared_library():
    def failing(name):
        return f"""
            #include <cudatrace/check.h>
            #ifdef __cplusplus
            extern "C"
            #endif
            void {name}(void) {{ CUDATRACE_CHECK(cudaErrorInvalidValue); }}
        """

    library = harness.build_library(failing("in_library"), flags=("-fvisibility=protected",))
    in_cxx = harness.build(failing("in_cxx"), "none", ("-c",), "in_cxx.cpp", "in_cxx.o")
    main = """
        #include <cudatrace/failure.h>
        void in_library(void), in_cxx(void);
        static void name_it(const struct cudatrace_failure *f) { puts(f->status_name); }
        int main(void) { cudatrace_set_handler(name_it); in_library(); in_cxx(); }
    """
    result = harness.build(main, "shared", (in_cxx.path, library.path)).run()
    assert (result.status, result.stdout) == (0, "cudaErrorInvalidValue\n" * 2)


@pytest.mark.parametrize(
    ("api", "ours", "theirs", "pattern", "libraries"),
    [
        ("runtime", "check.h", "driver_types.h", r"cudaSuccess|cudaError\w+", "libcudart.so"),
        ("driver", "check_driver.h", "cuda.h", r"CUDA_SUCCESS|CUDA_ERROR_\w+", None),
        ("cublas", "check_cublas.h", "cublas_api.h", r"CUBLAS_STATUS_\w+", None),
        ("cusolver", "check_cusolver.h", "cusolver_common.h", r"CUSOLVER_STATUS_\w+", None),
        ("curand", "check_curand.h", "curand.h", r"CURAND_STATUS_\w+", None),
        ("nvrtc", "check_nvrtc.h", "nvrtc.h", r"NVRTC_SUCCESS|NVRTC_ERROR_\w+", "libnvrtc.so"),
    ],
)
def test_every_status_of_the_toolkit_has_its_name(api, ours, theirs, pattern, libraries):
    text = without_comments((harness.TOOLKIT / "include" / theirs).read_text(errors="replace"))
    statuses = re.findall(rf"\b({pattern})\s*=\s*\d", text)
    calls = "".join(f"puts(cudatrace_{api}_status_name({status}));" for status in statuses)
    flags = (REAL_LIBRARIES / libraries,) if libraries else ()
    program = harness.build(f"#include <cudatrace/{ours}>\nint main() {{{calls}}}", "none", flags)
    result = program.run(env={"LD_LIBRARY_PATH": REAL_LIBRARIES} if libraries else None)
    assert len(statuses) >= 10 and result.stdout.splitlines() == statuses

"""What compiles without a warning, and what must not compile."""

import os
import re
import subprocess
from pathlib import Path

import harness
import pytest
from header_facts import HEADERS, INCLUDE, NVCC, NVCC_WARNINGS, WARNINGS
from tiers import long_except

C_HEADERS = [name for name in HEADERS if name.endswith(".h")]
CUDA12 = Path(os.environ.get("CUDA12", harness.DEPS / "cuda12/targets/x86_64-linux"))
LANGUAGES = {
    "c11": ("gcc", "-std=c11", "-xc", "-Wstrict-prototypes", "-Wc++-compat"),
    "c++11": ("g++", "-std=c++11", "-xc++"),
    "c++20": ("g++", "-std=c++20", "-xc++"),
}
OPTIONAL = {
    "cublas": ("check_cublas.h", "cublas_types.cuh", "check_cusolver.h"),  # cuSOLVER's own need
    "cusolver": ("check_cusolver.h",),
    "curand": ("check_curand.h",),
    "nvrtc": ("check_nvrtc.h",),
}


def compiled(command, text=""):
    return subprocess.run(
        [*map(str, command), f"-I{INCLUDE}"], input=text, capture_output=True, text=True
    )


def on_the_host(language, text, *flags):
    toolkit = ("-isystem", harness.TOOLKIT / "include")
    return compiled([*LANGUAGES[language], *WARNINGS, *flags, *toolkit, "-"], text)


def including(*headers):
    lines = [f"#include <cudatrace/{name}>\n" for name in headers]
    return "".join(lines) + "typedef int not_empty;\n"


def assert_silent(result):
    assert (result.returncode, result.stderr) == (0, "")


@pytest.mark.parametrize(
    ("header", "language"),
    [(h, name) for h in HEADERS for name in LANGUAGES if h in C_HEADERS or name != "c11"],
)
def test_a_header_stands_alone(header, language):
    assert_silent(on_the_host(language, including(header, header), "-c", "-o", os.devnull))


@pytest.mark.parametrize("header", long_except("cudatrace.cuh", HEADERS))
def test_a_header_stands_alone_as_cuda(header, tmp_path):
    (tmp_path / "alone.cu").write_text(including(header))
    command = [NVCC, *NVCC_WARNINGS, "-c", tmp_path / "alone.cu", "-o", tmp_path / "alone.o"]
    assert_silent(compiled(command))


@pytest.mark.parametrize("language", LANGUAGES)
@pytest.mark.parametrize(
    "flags", [("-DCUDATRACE_NO_CHECKS",), ("-isystem", CUDA12 / "include")], ids=["unchecked", "12"]
)
def test_the_headers_compile_unchecked_and_with_cuda_12(language, flags):
    text = including("cudatrace.h" if language == "c11" else "cudatrace.cuh", "check_driver.h")
    if "-isystem" in flags:
        text += "typedef char is_12[CUDART_VERSION / 1000 == 12 ? 1 : -1];\n"
    assert_silent(on_the_host(language, text, "-fsyntax-only", *flags))


@pytest.mark.parametrize("header", HEADERS)
def test_a_library_is_included_only_when_asked_for(header):
    files = on_the_host("c++11", including(header), "-M").stdout.split()
    theirs = [Path(file).name for file in files if "include/cudatrace/" not in file]
    for library, askers in OPTIONAL.items():
        assert any(name.startswith(library) for name in theirs) == (header in askers), library


def test_every_macro_has_the_prefix():
    for header in HEADERS:
        text = (INCLUDE / "cudatrace" / header).read_text()
        macros = re.findall(r"^#define (\w+)", text, re.MULTILINE)
        assert macros and all(name.lower().startswith("cudatrace_") for name in macros), header


@pytest.mark.parametrize("language", ["c11", "c++11"])
def test_the_version_assertion_is_exact(language):
    header = (harness.TOOLKIT / "include/cuda_runtime_api.h").read_text()
    version = int(re.search(r"#define CUDART_VERSION +(\d+)", header)[1])
    major, minor = version // 1000, version % 1000 // 10

    def requiring(major, minor):
        text = including("check.h") + f"CUDATRACE_REQUIRE_CUDA({major}, {minor});"
        return on_the_host(language, text, "-fsyntax-only")

    assert_silent(requiring(major, minor))
    assert_silent(requiring(major - 1, 9))
    assert f"needs CUDA {major}.{minor + 1} or later" in requiring(major, minor + 1).stderr


@pytest.mark.parametrize("language", ["c11", "c++11"])
@pytest.mark.parametrize(
    "call",
    [
        "cudatrace_upload(a, b, 1)",
        "cudatrace_download(a, b, 1)",
        "cudatrace_copy(a, b, 1)",
        "cudatrace_alloc_upload(float, b, 1)",
        "cudatrace_download_new(float, b, 1)",
    ],
)
def test_element_types_must_match(language, call):
    def with_source(element):
        text = including("memory.h") + f"bool f(float *a, const {element} *b) {{"
        return on_the_host(language, f"{text} return a && {call}; }}", "-fsyntax-only", "-w")

    assert_silent(with_source("float"))
    assert "invalid operands" in with_source("int").stderr


def test_the_unroll_macros_reach_the_device_compiler(tmp_path):
    loop = "for (int i = 0; i < 200; i++) v[i] = i;"
    (tmp_path / "loops.cu").write_text(
        including("kernel.cuh")
        + f"__global__ void all(volatile int *v) {{ CUDATRACE_UNROLL {loop} }}\n"
        + f"__global__ void none(volatile int *v) {{ CUDATRACE_NO_UNROLL {loop} }}\n"
    )
    assert_silent(compiled([NVCC, "-ptx", tmp_path / "loops.cu", "-o", tmp_path / "loops.ptx"]))
    kernels = (tmp_path / "loops.ptx").read_text().split(".entry")[1:]
    assert [kernel.count("st.volatile") for kernel in kernels] == [200, 1]


def test_device_code_gets_the_same_answers(tmp_path):
    """No kernel runs here, but the device compiler works these out."""
    answers = {
        "cudatrace_floor_log2(0)": -1,
        "cudatrace_floor_log2(1)": 0,
        "cudatrace_floor_log2(~0ULL)": 63,
        "cudatrace_ceil_log2(1ULL << 33)": 33,
        "cudatrace_ceil_log2((1ULL << 33) + 1)": 34,
        "cudatrace_grid_size(257)": 2,
        "cudatrace_rows_per_block(65, 256)": 4,
        "cudatrace_widest_load(24)": 8,
        "CUDATRACE_MIN(5, 6) + cudatrace::max(10, 20)": 25,
        "twice(21)": 42,
    }
    stores = "".join(f"*v = {call};" for call in answers)
    (tmp_path / "folded.cu").write_text(
        including("kernel.cuh")
        + "CUDATRACE_HOST_DEVICE static int twice(int n) { return 2 * n; }\n"
        + f"__global__ void answer(volatile int *v) {{ {stores} }}\n"
    )
    assert_silent(compiled([NVCC, "-ptx", tmp_path / "folded.cu", "-o", tmp_path / "folded.ptx"]))
    ptx = (tmp_path / "folded.ptx").read_text()
    constants = dict(re.findall(r"mov\.\w32\s+(%r\d+), (-?\d+);", ptx))
    stored = re.findall(r"st\.volatile\S+\s+\[.*\], (\S+);", ptx)
    assert [int(constants.get(value, value)) for value in stored] == list(answers.values())

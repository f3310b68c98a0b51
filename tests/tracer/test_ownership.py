"""Who asked for the memory, with mocks that have the file names of PyTorch and NCCL."""

import harness
import pytest
from harness import MIB, build_library, build_main, one, script, select

FRAMEWORK = """
    #include "standin.h"
    void start(void) {
        cudaStream_t stream;
        cudaEvent_t event;
        void *pinned;
        int type;
        OK(cudaStreamCreate(&stream));
        OK(cudaEventCreate(&event));
        OK(cudaMallocHost(&pinned, MIB));
        EXPECT(1, cuPointerGetAttribute(&type, CU_POINTER_ATTRIBUTE_MEMORY_TYPE, (long)&type));
        OK(cudaDeviceEnablePeerAccess(1, 0));
        EXPECT(704, cudaDeviceEnablePeerAccess(1, 0));
    }
    int tensor(int mib) {
        void *segment;
        return cudaMalloc(&segment, mib * MIB);
    }
    void choose(int device) { cudaSetDevice(device); }
    void call(void (*function)(void)) { function(); }
"""
COLLECTIVES = """
    #include "standin.h"
    void ncclCommInitRank(void) {
        void *buffer;
        OK(cudaMalloc(&buffer, 6 * MIB));
    }
"""


def job(text):
    """A script beside an installed package, `torch`, that wraps the mock libraries."""
    program = script("import ctypes, standin, torch\n" + text)
    package = program.source.parent / "site-packages" / "torch"
    package.mkdir(parents=True)
    native = build_library(FRAMEWORK, output="libc10_cuda.so").path
    nccl = build_library(COLLECTIVES, "static", output="libnccl.so.2").path
    (package / "__init__.py").write_text(
        "import ctypes\n"
        f"native, nccl = ctypes.CDLL('{native}'), ctypes.CDLL('{nccl}')\n"
        "native.start()\n"
        "def empty(mib): native.tensor(mib)\n"
        "def init_process_group(): nccl.ncclCommInitRank()\n"
    )
    return program, {"PYTHONPATH": f"{package.parent}:{harness.STANDIN_SOURCE}"}


def test_a_correct_script_is_clean_and_passes_the_gate():
    program, env = job("torch.empty(20)  # mark tensor\ntorch.init_process_group()")
    run = program.trace(env=env, options="exitcode=9")
    report = run.report
    assert (report["verdict"], report["errors"]) == ("clean", [])
    assert {row["kind"] for row in report["leaks"]} == {"device", "pinned", "stream", "event"}
    assert report["leaks"] == select(report["leaks"], owner="framework", via="PyTorch")
    one(report["leaks"], bytes=20 * MIB, file=str(program.source), line=program.line("tensor"))
    assert {"cuPointerGetAttribute", "cudaDeviceEnablePeerAccess"} <= {
        row["call"] for row in report["probes"]
    }
    assert "not as tensors" in " ".join(run.text.split())


def test_memory_is_broken_down_by_who_asked():
    program, env = job(
        "torch.empty(20)\n"
        "torch.init_process_group()\n"
        "standin.load().cudaMalloc(ctypes.byref(ctypes.c_void_p()), 1 << 20)  # mark own"
    )
    report = program.trace(env=env, options="exitcode=9", status=9, compare=False).report
    device = one(report["devices"], index=0)
    holders = [(row["name"], row["peak_bytes"]) for row in device["holders"]]
    assert holders == [("PyTorch", 20 * MIB), ("NCCL", 6 * MIB), ("program", MIB)]
    one(report["leaks"], owner="program", bytes=MIB, line=program.line("own"))
    assert report["process"]["leaked_bytes"] == MIB


def test_a_real_failure_inside_a_framework_is_an_error_at_the_users_line():
    program, env = job("torch.native.choose(9)  # mark bad")
    errors = program.trace(env=env).report["errors"]
    one(errors, call="cudaSetDevice", via="PyTorch", line=program.line("bad"))


@pytest.mark.parametrize(
    ("library", "holder", "owner"),
    [
        ("libtorch_cuda.so", "PyTorch", "framework"),
        ("xla_cuda_plugin.so", "XLA", "framework"),
        ("libcudnn_graph.so.9", "cuDNN", "library"),
        ("libnccl.so.2", "NCCL", "library"),
        ("libtorchlight.so", "program", "program"),
    ],
)
def test_a_library_is_known_by_its_name_and_its_callbacks_stay_the_programs(library, holder, owner):
    program = build_main(
        "OK(tensor(2)); call(own);",
        "shared",
        """
        int tensor(int);
        void call(void (*)(void));
        static void own(void) { void *block; OK(cudaMalloc(&block, MIB)); }
        """,
        (build_library(FRAMEWORK, output=library).path,),
    )
    report = program.trace().report
    one(report["leaks"], bytes=2 * MIB, owner=owner)
    one(report["leaks"], bytes=MIB, owner="program", function="own")
    assert one(report["devices"])["holders"][0]["name"] == holder


def test_a_package_that_calls_cuda_from_python_owns_its_memory():
    program = script("import cupy\ncupy.empty()  # mark array")
    packages = program.source.parent / "site-packages"
    packages.mkdir()
    (packages / "cupy.py").write_text(
        "import ctypes, standin\n"
        "def empty(): standin.load().cudaMalloc(ctypes.byref(ctypes.c_void_p()), 8)\n"
    )
    report = program.trace(env={"PYTHONPATH": f"{packages}:{harness.STANDIN_SOURCE}"}).report
    one(report["leaks"], owner="framework", via="CuPy", line=program.line("array"))

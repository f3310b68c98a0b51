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
    void connect_ranks(void) {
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
        "def init_process_group(): nccl.connect_ranks()\n"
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
        ("libnccl-1a2b3c4d.so.2", "NCCL", "library"),
        ("libtorchlight.so", "program", "program"),
        ("libtorch_my_ops.so", "program", "program"),
        ("libnccl_helpers.so", "program", "program"),
        ("libcublas-wrap.so", "program", "program"),
        ("python_solver.so", "program", "program"),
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


ALLOCATOR = """
    #include "standin.h"
    int allocate(long bytes) {
        void *block;
        return cudaMalloc(&block, bytes);
    }
    int advise(void) { return cudaFreeHost(&(int){0}); }
"""


def install(program, path, text=None, library=None):
    """Puts a file in a site-packages beside the script. Returns the environment that finds it."""
    packages = program.source.parent / "site-packages"
    (packages / path).parent.mkdir(parents=True, exist_ok=True)
    (packages / path).write_bytes(library.path.read_bytes() if library else text.encode())
    return {"PYTHONPATH": f"{packages}:{harness.STANDIN_SOURCE}", "PACKAGES": packages}


@pytest.mark.parametrize(
    "binding",
    [
        "cuda/bindings/runtime.cpython-312-x86_64-linux-gnu.so",
        "cupy_backends/cuda/api/runtime.so",
        "pycuda/_driver.cpython-312-x86_64-linux-gnu.so",
    ],
)
def test_a_thin_binding_owns_nothing_and_handles_nothing(binding):
    program = script(f"""
        import ctypes, os
        binding = ctypes.CDLL(os.environ["PACKAGES"] + "/{binding}")
        binding.allocate(4096)  # mark lost
        binding.advise()  # mark bad
    """)
    report = program.trace(env=install(program, binding, library=build_library(ALLOCATOR))).report
    one(report["leaks"], owner="program", via=None, bytes=4096, line=program.line("lost"))
    one(report["errors"], call="cudaFreeHost", via=None, line=program.line("bad"))


def test_a_packages_compiled_code_owns_what_it_takes_through_its_binding():
    program = script("""
        import ctypes, functools, os
        packages = os.environ["PACKAGES"]
        binding = ctypes.CDLL(packages + "/cupy_backends/runtime.so")
        pool = ctypes.CDLL(packages + "/cupy/memory.so")
        pool.call(ctypes.CFUNCTYPE(ctypes.c_int)(functools.partial(binding.allocate, 4096)))
    """)
    install(program, "cupy/memory.so", library=build_library(FRAMEWORK))
    env = install(program, "cupy_backends/runtime.so", library=build_library(ALLOCATOR))
    one(program.trace(env=env).report["leaks"], owner="framework", via="CuPy", bytes=4096)


def test_numbas_driver_calls_are_the_scripts_and_its_arrays_are_its_own():
    program = script("""
        from numba_cuda import driver
        driver.safe_cuda_api_call(512)  # mark lost
        driver.memalloc(1024)
    """)
    env = install(
        program,
        "numba_cuda/driver.py",
        "import ctypes, standin\n"
        "def safe_cuda_api_call(size):\n"
        "    standin.load().cudaMalloc(ctypes.byref(ctypes.c_void_p()), size)\n"
        "def memalloc(size): safe_cuda_api_call(size)\n",
    )
    leaks = program.trace(env=env).report["leaks"]
    one(leaks, bytes=512, owner="program", line=program.line("lost"))
    one(leaks, bytes=1024, owner="framework", via="Numba")


def test_a_statically_linked_library_keeps_its_cache_and_the_program_its_leak(build_with_lines):
    program = build_main(
        """
        cublasHandle_t handle;
        float one = 1;
        OK(cublasCreate(&handle));
        OK(cublasSgemm(handle, 0, 0, 1, 1, 1, &one, NULL, 1, NULL, 1, &one, NULL, 1)); // mark cache
        OK(cublasDestroy(handle));
        cublasLikeName();
        """,
        build_with_lines,
        """
        #include <cublas_v2.h>
        void cublasLikeName(void) { void *block; OK(cudaMalloc(&block, MIB)); }
        """,
        ("-lcublas_static",),
    )
    report = program.trace().report
    one(report["leaks"], owner="library", via="cublasSgemm", line=program.line("cache"))
    one(report["leaks"], owner="program", function="cublasLikeName")
    one(one(report["devices"])["holders"], name="cuBLAS", peak_bytes=40 * MIB)
    assert (report["process"]["leaked_bytes"], report["notes"]) == (MIB, [])


@pytest.mark.parametrize("status", [0, 1])
def test_a_job_that_dies_beside_xlas_pool_gets_a_note(status):
    library = build_library(FRAMEWORK, output="xla_cuda_plugin.so").path
    program = build_main(f"tensor(64); exit({status});", "shared", "int tensor(int);", (library,))
    report = program.trace(status=status).report
    noted = [note["kind"] for note in report["notes"] if "XLA had a pool of 64.0" in note["text"]]
    assert noted == ["blind-spot"] * status
    assert report["verdict"] == ("incomplete" if status else "clean")
    without_pool = program.trace(status=status, env={"XLA_PYTHON_CLIENT_ALLOCATOR": "platform"})
    assert "had a pool" not in without_pool.text


@pytest.mark.parametrize("others_have_lines", [False, True])
def test_only_a_module_without_line_tables_is_said_to_need_them(others_have_lines):
    part = harness.build(ALLOCATOR, "none", ("-c",), output="part.o").path
    harness.run(["strip", "--strip-debug", part])
    program = build_main("allocate(8);", "shared", "int allocate(long);", (part,))
    copy = harness.new_folder() / "solver"
    harness.run(["objcopy", *([] if others_have_lines else ["--strip-debug"]), program.path, copy])
    run = harness.trace([copy])
    one(run.report["leaks"], function="allocate", file=None)
    assert ("build solver with -g" in run.text) != others_have_lines

"""Causes that lie outside the failing call: another context, the build, a fork, an earlier call."""

import subprocess

import pytest
from feature_parts import program, related
from harness import TOOLKIT, new_folder, one

MISTAKES = """
    CUcontext made_in, used_in;
    CUmodule module;
    CUfunction function;
    CUevent event;
    CUstream stream;
    OK(cudaSetDevice(0));
    if (IS("contexts")) {
        OK(cuCtxCreate(&made_in, NULL, 0, 0));
        OK(cuEventCreate(&event, 0)); // mark event
        OK(cuModuleLoadData(&module, "")); // mark module
        OK(cuModuleGetFunction(&function, module, "step"));
        OK(cuCtxCreate(&used_in, NULL, 0, 1));
        OK(cuStreamCreate(&stream, 0));
        EXPECT(400, cuLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, stream, 0, 0)); // mark launch
        EXPECT(400, cuEventRecord(event, stream)); // mark record
        EXPECT(400, cudaEventRecord(event, 0)); // mark default
        OK(cuEventDestroy(event));
        EXPECT(400, cuEventRecord(event, stream)); // mark destroyed
    }
    if (IS("green")) {
        CUgreenCtx green;
        OK(cuModuleLoadData(&module, ""));
        OK(cuModuleGetFunction(&function, module, "step"));
        OK(cuGreenCtxCreate(&green, NULL, 0, 0));
        OK(cuGreenCtxStreamCreate(&stream, green, CU_STREAM_NON_BLOCKING, 0));
        EXPECT(400, cuLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, stream, 0, 0));
    }
    if (IS("image")) {
        static char image[1 << 20];
        FILE *file = fopen(argv[2], "r");
        fread(image, 1, sizeof image - 1, file);
        cuModuleLoadData(&module, image);
    }
    if (IS("kernel"))
        TIMES(2) EXPECT(209, LAUNCH(step, 0));
    if (IS("fork")) {
        int status;
        OK(cudaMalloc(&a, MIB));
        if (fork() == 0)
            _exit(cudaMalloc(&b, MIB)); // mark child
        wait(&status);
        EXPECT(3, WEXITSTATUS(status));
        OK(cudaFree(a));
    }
    if (IS("repeats")) {
        CUgraphicsResource resources[2];
        CUmemGenericAllocationHandle physical;
        CUdeviceptr range;
        CUmemAllocationProp where = {CU_MEM_ALLOCATION_TYPE_PINNED, .location = {1, 0}};
        OK(cudaHostRegister(host + 4096, 8192, 0)); // mark registered
        EXPECT(712, cudaHostRegister(host, 8192, 0)); // mark registered again
        OK(cudaDeviceEnablePeerAccess(1, 0)); // mark enabled
        EXPECT(704, cudaDeviceEnablePeerAccess(1, 0)); // mark enabled again
        TIMES(2) OK(cuGraphicsGLRegisterBuffer(&resources[i], 1, 0));
        OK(cuGraphicsMapResources(1, &resources[1], 0)); // mark shared
        EXPECT(208, cuGraphicsMapResources(1, &resources[1], 0)); // mark shared again
        OK(cuMemAddressReserve(&range, 4 * MIB, 0, 0, 0));
        OK(cuMemCreate(&physical, 2 * MIB, &where, 0));
        OK(cuMemMap(range, 2 * MIB, 0, physical, 0)); // mark mapped
        EXPECT(1, cuMemMap(range, 2 * MIB, 0, physical, 0)); // mark mapped again
    }
"""
HEADERS = """
    #include <sys/wait.h>
    #include <unistd.h>
    CUresult cuGraphicsGLRegisterBuffer(CUgraphicsResource *, unsigned, unsigned);
"""
CURE = "but device 0 is sm_90. Build it with -arch=sm_90"


def mistakes():
    return program(MISTAKES, before=HEADERS)


def test_an_object_of_another_context_is_shown_where_it_was_made():
    made = mistakes()
    errors = made.trace("contexts").report["errors"]
    for used, origin in {"launch": "module", "record": "event", "default": "event"}.items():
        error = one(errors, line=made.line(used), cause="wrong-context")
        assert related(error) == [("made", made.line(origin))]
        assert "on device 0, but" in error["explanation"]
        assert error["explanation"].endswith("on device 1.")
    one(errors, line=made.line("destroyed"), cause=None)


def test_a_green_context_may_use_its_parents_modules():
    report = mistakes().trace("green", env={"STANDIN_CALLS": "cuLaunchKernel=400"}).report
    assert one(report["errors"])["cause"] is None


def load(image, status):
    env = {"STANDIN_CALLS": f"cuModuleLoadData={status}"}
    return one(mistakes().trace("image", image, env=env).report["errors"])


def ptx_for(target):
    path = new_folder() / "step.ptx"
    path.write_text(f".version 8.7\n.target {target}\n.address_size 64\n.entry step() {{ ret; }}\n")
    return path


@pytest.mark.parametrize("status", [209, 218])
def test_ptx_for_a_newer_gpu_is_named(status):
    error = load(ptx_for("sm_120"), status)
    assert error["cause"] == "wrong-architecture"
    assert f"built for compute_120, {CURE}" in error["explanation"]


def test_ptx_that_is_wrong_in_another_way_is_not_blamed_on_the_gpu():
    assert load(ptx_for("sm_75"), 218)["cause"] is None


@pytest.mark.parametrize(
    ("flags", "targets"),
    [
        ("-cubin -arch=sm_80", "sm_80"),
        ("-cubin -arch=sm_120", "sm_120"),
        ("-fatbin -arch=sm_120", "sm_120, compute_120"),
    ],
)
def test_compiled_code_says_what_it_was_built_for(flags, targets):
    image = new_folder() / "image"
    command = [TOOLKIT / "bin" / "nvcc", *flags.split(), ptx_for("sm_80"), "-o", image]
    subprocess.run(command, check=True)
    assert f"built for {targets}, {CURE}" in load(image, 209)["explanation"]


def test_a_launch_without_code_for_the_gpu_has_the_cure():
    env = {"STANDIN_CALLS": "cuLibraryGetKernel=209"}
    error = one(mistakes().trace("kernel", env=env).report["errors"], count=2)
    assert (error["call"], error["cause"]) == ("cudaLaunchKernel", "wrong-architecture")
    assert CURE in error["explanation"]


def test_a_child_forked_too_late_is_told_so_and_inherits_no_leak():
    made = mistakes()
    child, parent = sorted(made.trace("fork").reports, key=lambda report: not report["errors"])
    one(child["errors"], line=made.line("child"), code=3, cause="fork-after-init")
    assert (child["leaks"], parent["verdict"]) == ([], "clean")


def test_a_repeated_call_shows_the_first():
    made = mistakes()
    errors = made.trace("repeats").report["errors"]
    roles = {
        "registered": "registered",
        "enabled": "enabled",
        "shared": "mapped",
        "mapped": "mapped",
    }
    for mark, role in roles.items():
        assert related(one(errors, line=made.line(f"{mark} again"))) == [(role, made.line(mark))]

"""A driver before 12.3 cannot name a kernel."""

import pytest
from harness import build_main, one

OLD = {"STANDIN_DRIVER_VERSION": 12020, "STANDIN_CALLS": "cuFuncGetName=801,cuKernelGetName=801"}
FROM_LIBRARY = """
    CUlibrary library;
    CUkernel kernel;
    OK(cuLibraryLoadData(&library, "code", NULL, NULL, 0, NULL, NULL, 0));
    OK(cuLibraryGetKernel(&kernel, library, "scale"));
"""
WAYS = {
    "module": """
        CUmodule module;
        OK(cuModuleLoadData(&module, "code"));
        OK(cuModuleGetFunction(&function, module, "scale"));
    """,
    "kernel": f"{FROM_LIBRARY} function = (CUfunction)kernel;",
    "function of a kernel": f"{FROM_LIBRARY} OK(cuKernelGetFunction(&function, kernel));",
}


@pytest.mark.parametrize("way", WAYS)
def test_a_kernel_has_the_name_that_it_was_looked_up_by(way):
    program = build_main(
        f"""
        CUcontext context;
        CUfunction function;
        OK(cuInit(0));
        OK(cuDevicePrimaryCtxRetain(&context, 0));
        OK(cuCtxSetCurrent(context));
        {WAYS[way]}
        OK(cuLaunchKernel(function, 1, 1, 1, 32, 1, 1, 0, NULL, NULL, NULL));
        """,
        "none",
    )
    assert one(program.trace(env=OLD).report["kernels"])["name"] == "scale"

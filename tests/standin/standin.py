"""The simulated runtime for Python programs under test. Needs only the standard library."""

import ctypes


class Dim3(ctypes.Structure):
    _fields_ = (("x", ctypes.c_uint), ("y", ctypes.c_uint), ("z", ctypes.c_uint))


def load(soname="libcudart.so.13"):
    """Loads a runtime privately. Call its functions directly, so that your line is the site."""
    runtime = ctypes.CDLL(soname)
    pointer, size, number = ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int
    runtime.cudaMalloc.argtypes = [pointer, size]
    runtime.cudaMallocHost.argtypes = [pointer, size]
    runtime.cudaFree.argtypes = [pointer]
    runtime.cudaMemcpy.argtypes = [pointer, pointer, size, number]
    runtime.cudaLaunchKernel.argtypes = [pointer, Dim3, Dim3, pointer, size, pointer]
    return runtime


_names = []  # the runtime keeps pointers to them


def kernel(runtime, name):
    """Registers a kernel, and returns the arguments that cudaLaunchKernel needs to launch it."""
    text = ctypes.create_string_buffer(name.encode())
    _names.append(text)
    register_binary = runtime["__cudaRegisterFatBinary"]
    register_binary.restype = ctypes.c_void_p
    binary = ctypes.c_void_p(register_binary(text))
    runtime["__cudaRegisterFunction"](binary, text, None, text, -1, None, None, None, None, None)
    return text, Dim3(1, 1, 1), Dim3(32, 1, 1), None, 0, None

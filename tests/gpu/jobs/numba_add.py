import ctypes

import numpy
from numba import cuda
from numba.cuda.cudadrv import driver
from planted import LEAKS, SIZE

numpy.row_stack = numpy.vstack  # Numba's CUDA target still wants what NumPy 2.5 has dropped


@cuda.jit
def double(values):
    at = cuda.grid(1)
    if at < values.size:
        values[at] *= 2


stream = cuda.stream()
values = cuda.to_device(numpy.arange(1 << 16), stream)
double[256, 256, stream](values)
result = values.copy_to_host(stream=stream)
stream.synchronize()
print(result.sum())
if LEAKS:
    # The arguments are those of whichever binding Numba is built on.
    by_ctypes = not getattr(driver, "USE_NV_BINDING", True)
    driver.driver.cuMemAlloc(*[ctypes.byref(ctypes.c_size_t())] * by_ctypes, SIZE)  # the leak

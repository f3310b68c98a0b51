import cupy
import cupyx.scipy.sparse
from planted import LEAKS, SIZE

matrix = cupy.random.default_rng(0).random((256, 256)) + 256 * cupy.eye(256)
solution = cupy.linalg.solve(matrix, cupy.ones(256))
print(float(abs(cupy.fft.fft(matrix @ solution)).sum()))
print(f"{float((cupyx.scipy.sparse.csr_matrix(matrix) @ solution).sum()):.3f}")
print(cupy.ndarray((1 << 22,), "f4").nbytes)  # compiled code alone asks its pool for this
if LEAKS:
    cupy.cuda.runtime.malloc(SIZE)  # the leak

import cupy

matrix = cupy.random.default_rng(0).random((256, 256)) + 256 * cupy.eye(256)
solution = cupy.linalg.solve(matrix, cupy.ones(256))
print(float(abs(cupy.fft.fft(matrix @ solution)).sum()))

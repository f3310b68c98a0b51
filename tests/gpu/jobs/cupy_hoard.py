"""With its pool, CuPy would keep each result in the block that the line before had taken."""

import time

import cupy

cupy.cuda.set_allocator(None)
kept, frame = [], cupy.ones(1 << 20)
float((frame * 2 + 1).sum())  # compiles the kernels
for step in range(200):
    float((frame * step).sum())
    kept.append(frame + step)  # the leak
    time.sleep(0.05)

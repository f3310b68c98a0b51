"""collectives.c from Python, 20 frames deep. ctypes takes most of the bare time."""

import ctypes
import sys
import time

FLOAT32, SUM, TURNS, DEPTH = 7, 0, 10, 20

nccl, communicator = ctypes.CDLL("libnccl.so.2"), ctypes.c_void_p()


def turn(count: int, depth: int) -> float:
    if depth:
        return turn(count, depth - 1)
    size, start = ctypes.c_size_t(1024), time.perf_counter_ns()
    for _ in range(count):
        assert nccl.ncclAllReduce(None, None, size, FLOAT32, SUM, communicator, None) == 0
    return (time.perf_counter_ns() - start) / count


assert nccl.ncclCommInitAll(ctypes.byref(communicator), 1, None) == 0
for _ in range(TURNS):
    sys.stdout.write(f"{turn(int(sys.argv[1]), DEPTH)}\n")
nccl.ncclCommDestroy(communicator)

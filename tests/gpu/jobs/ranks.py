"""Every rank does the same work, but rank 1 also forgets a block."""

import ctypes
import os

import torch

rank = int(os.environ.get("RANK") or os.environ["OMPI_COMM_WORLD_RANK"])
values = torch.ones(1024, device="cuda")
if "RANK" in os.environ:
    torch.distributed.init_process_group("gloo")
    torch.distributed.all_reduce(values)
    torch.distributed.destroy_process_group()
if rank == 1:
    driver, block = ctypes.CDLL("libcuda.so.1"), ctypes.c_uint64()
    driver.cuMemAlloc_v2(ctypes.byref(block), ctypes.c_size_t(3 << 20))  # the leak
print(values.sum().item())

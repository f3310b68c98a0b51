"""Two ranks on one GPU, under torchrun."""

import os

import torch
import torch.distributed as distributed
from planted import LEAKS, loaded, output

rank = int(os.environ["RANK"])
os.environ["NCCL_HOSTID"] = f"rank{rank}"  # or NCCL refuses to share the GPU
distributed.init_process_group("nccl", device_id=torch.device("cuda", 0))
values = torch.full((1024,), rank + 1.0, device="cuda")
for _ in range(3):
    distributed.all_reduce(values)
distributed.broadcast(values, 0)
total = values.sum().item()
if rank == 0:
    print(total)
if LEAKS and rank == 1:
    loaded("nccl").ncclCommInitAll(output(), 1, None)  # the leak
distributed.barrier()
distributed.destroy_process_group()

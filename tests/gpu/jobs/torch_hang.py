"""Two ranks on one GPU, under torchrun. Rank 1 runs out of input, and rank 0 waits for it.

The argument is PyTorch's time-out in seconds.
"""

import datetime
import os
import queue
import sys

import torch
import torch.distributed as distributed

rank = int(os.environ["RANK"])
os.environ["NCCL_HOSTID"] = f"rank{rank}"  # or NCCL refuses to share the GPU
os.environ["LOCAL_RANK"] = "0"
os.environ["TORCH_NCCL_WAIT_TIMEOUT_DUMP_MILSEC"] = "1000"  # or it lingers for a minute
time_out = datetime.timedelta(seconds=int(sys.argv[1]))
torch.cuda.set_device(0)
distributed.init_process_group("nccl", timeout=time_out)
for step in range(6):
    values = torch.ones(1024, device="cuda")
    if step == 5:
        print("ready", flush=True)
    if step == 5 and rank == 1:
        queue.Queue().get()  # the absence
    distributed.all_reduce(values)  # the wait
    values[0].item()

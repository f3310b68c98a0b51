"""Weights are loaded in a loop, and then memory stays level: a clean run."""

# others: yes
# imports: torch
# gpu: PyTorch needs a real driver
# status: 0
# expect none growth
# expect kernels launches>60
import time

import torch  # type: ignore[import-not-found,unused-ignore]

layers = [torch.nn.Linear(2048, 2048, device="cuda") for _ in range(40)]
batch = torch.ones(256, 2048, device="cuda")
for step in range(60):
    output = layers[step % 40](batch).relu()
    time.sleep(0.1)
print(output.shape)

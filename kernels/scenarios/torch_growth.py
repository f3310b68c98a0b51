"""A training loop that keeps every step's activations alive, in PyTorch's caching allocator."""

# others: yes
# imports: torch
# gpu: PyTorch needs a real driver
# status: 0
import time

import torch  # type: ignore[import-not-found,unused-ignore]

layer = torch.nn.Linear(1024, 1024, device="cuda")
batch = torch.ones(8192, 1024, device="cuda")
history = []
for _ in range(60):
    output = layer(batch)  # expect growth via~torch bytes>1.9e9
    history.append(output)
    time.sleep(0.1)
print(len(history), torch.cuda.max_memory_reserved())

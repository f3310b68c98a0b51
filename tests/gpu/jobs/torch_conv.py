"""cuDNN's heuristics, its benchmarks, and the functions with the most arguments."""

import torch
from planted import LEAKS, loaded, output
from torch import nn

torch.manual_seed(0)
images = torch.randn(8, 8, 32, 32, device="cuda")
for benchmark, precision in ((False, torch.float32), (True, torch.float16)):
    torch.backends.cudnn.benchmark = benchmark
    layers = [nn.Conv2d(8, 16, 3), nn.BatchNorm2d(16), nn.ConvTranspose2d(16, 8, 3, groups=2)]
    model = nn.Sequential(*layers).to("cuda", precision)
    loss = model(images.to(precision)).float().square().mean()
    loss.backward()
    print(f"{loss.item():.1f}")
sequence, _ = nn.LSTM(32, 16).cuda()(images[0])
sequence.sum().backward()
print(f"{sequence.abs().mean().item():.2f}")
if LEAKS:
    loaded("cudnn").cudnnCreate(output())  # the leak

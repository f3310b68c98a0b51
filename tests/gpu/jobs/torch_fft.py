import torch
from planted import LEAKS, loaded, output

for length in (256, 1000, 4099):
    signal = torch.arange(4.0 * length, device="cuda").reshape(4, length) / length
    print(f"{torch.fft.irfft2(torch.fft.rfft2(signal), signal.shape).mean().item():.3f}")
torch.backends.cuda.cufft_plan_cache.clear()
print(f"{torch.fft.fft(signal).abs().max().item():.0f}")
if LEAKS:
    loaded("cufft").cufftPlan1d(output(), 1 << 20, 0x29, 1)  # the leak

import torch
import triton
import triton.language as tl
from planted import LEAKS, SIZE, loaded, output


@triton.jit
def add(left, right, out, count, block: tl.constexpr):
    at = tl.program_id(0) * block + tl.arange(0, block)
    inside = at < count
    tl.store(out + at, tl.load(left + at, inside) + tl.load(right + at, inside), inside)


values = torch.arange(100_000, device="cuda")
total = torch.empty_like(values)
add[(triton.cdiv(len(values), 1024),)](values, values, total, len(values), block=1024)
print(total.sum().item())
if LEAKS:
    loaded("cuda").cuMemAlloc_v2(output(), SIZE)  # the leak

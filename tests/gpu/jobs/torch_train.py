"""Trains a small model in the way that the argument names, and prints its losses."""

import contextlib
import sys

import torch
from torch import nn

STEPS = 12


def batches(way):
    generator = torch.Generator().manual_seed(1)
    images = torch.randn(STEPS * 32, 3, 16, 16, generator=generator)
    labels = torch.randint(10, (STEPS * 32,), generator=generator)
    workers = 2 if way == "workers" else 0
    data = torch.utils.data.TensorDataset(images, labels)
    return torch.utils.data.DataLoader(data, 32, num_workers=workers, pin_memory=workers > 0)


def captured(step):
    images = torch.zeros(32, 3, 16, 16, device="cuda")
    labels = torch.zeros(32, dtype=torch.long, device="cuda")
    side = torch.cuda.Stream()
    side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side):
        step(images, labels)
    torch.cuda.current_stream().wait_stream(side)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        loss = step(images, labels)

    def replay(new_images, new_labels):
        images.copy_(new_images)
        labels.copy_(new_labels)
        graph.replay()
        return loss

    return replay


def recover_from_shortage():
    """Leaves a cache so large that the allocator must empty it and try again."""
    size = int(torch.cuda.mem_get_info()[1] * 0.55)
    torch.empty(size, dtype=torch.uint8, device="cuda")
    torch.empty(size + (1 << 26), dtype=torch.uint8, device="cuda")
    torch.cuda.empty_cache()


def main(way):
    torch.manual_seed(0)
    torch.backends.cudnn.deterministic = True
    layers = [nn.Conv2d(3, 8, 3), nn.ReLU(), nn.Flatten(), nn.Linear(8 * 14 * 14, 10)]
    model = nn.Sequential(*layers).cuda()
    optimiser = torch.optim.SGD(model.parameters(), 0.01)
    forward = torch.compile(model) if way == "compile" else model

    def step(images, labels):
        optimiser.zero_grad(set_to_none=False)
        loss = nn.functional.cross_entropy(forward(images), labels)
        loss.backward()
        optimiser.step()
        return loss.detach()

    if way == "retry":
        recover_from_shortage()
    run = captured(step) if way == "graphs" else step
    with torch.profiler.profile() if way == "profiler" else contextlib.nullcontext() as profile:
        losses = [run(images.cuda(), labels.cuda()).item() for images, labels in batches(way)]
    # torch.compile picks among reductions by timing them, so even bare runs round apart.
    print([round(loss, 3) for loss in losses] if way == "compile" else losses)
    if profile:
        print(sum(event.device_type.name == "CUDA" for event in profile.events()) > STEPS)
    print(f"max_memory_reserved={torch.cuda.max_memory_reserved()}", file=sys.stderr)
    print(f"max_memory_allocated={torch.cuda.max_memory_allocated()}", file=sys.stderr)


if __name__ == "__main__":
    main(sys.argv[1])

"""PyTorch jobs beside the GPT-2 step: `models.py JOB COMMANDS REPLIES`. It speaks as gpt2.py does.

"exported" loads the file that "export" has saved, beside its own working folder.
"""

# mypy: allow-subclassing-any

import sys
import time
from functools import partial
from pathlib import Path
from typing import Callable, Optional

import gpt2
import torch
from gpt2 import DEVICE, synchronize
from torch import Tensor, nn
from torch.nn import functional

Step = Callable[[], object]
HEAD_WIDTH, CONTEXT, VOCABULARY = 64, 256, 32000
EXPORTED_FILE, EXPORTED_LAYERS, COMPILED_LAYERS = "../export/model.pt2", 102, 64
SMALL_INPUT = (1, 32, 128)  # batch, length and width: each kernel is shorter than its launch


def rotated(x: Tensor, cosines: Tensor, sines: Tensor) -> Tensor:
    first, second = x.chunk(2, -1)
    return x * cosines + torch.cat((-second, first), -1) * sines


def rotations(length: int) -> tuple[Tensor, Tensor]:
    angles = torch.randn(length, HEAD_WIDTH)
    return angles.cos(), angles.sin()


class Cache:
    """Keys and values stay at one address, as a CUDA graph needs."""

    def __init__(self, width: int, position: Tensor) -> None:
        self.keys, self.values = torch.zeros(2, 1, width // HEAD_WIDTH, CONTEXT, HEAD_WIDTH)
        self.position = position

    def extended(self, key: Tensor, value: Tensor) -> tuple[Tensor, Tensor]:
        self.keys.index_copy_(2, self.position, key)
        self.values.index_copy_(2, self.position, value)
        return self.keys, self.values


class Layer(nn.Module):
    """A layer of Llama's kind."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.attention_norm, self.perceptron_norm = nn.RMSNorm(width), nn.RMSNorm(width)
        self.attention_input = nn.Linear(width, 3 * width, bias=False)
        self.attention_output = nn.Linear(width, width, bias=False)
        self.gate, self.up = (nn.Linear(width, 3 * width, bias=False) for _ in range(2))
        self.down = nn.Linear(3 * width, width, bias=False)

    def forward(
        self,
        x: Tensor,
        rotation: tuple[Tensor, Tensor],
        cache: Optional[Cache] = None,
        mask: Optional[Tensor] = None,
    ) -> Tensor:
        heads = self.attention_input(self.attention_norm(x)).view(*x.shape[:2], 3, -1, HEAD_WIDTH)
        query, key, value = heads.permute(2, 0, 3, 1, 4).unbind()
        query, key = rotated(query, *rotation), rotated(key, *rotation)
        if cache:
            key, value = cache.extended(key, value)
        mixed = functional.scaled_dot_product_attention(
            query, key, value, mask, is_causal=mask is None
        )
        x = x + self.attention_output(mixed.transpose(1, 2).reshape(x.shape))
        normal = self.perceptron_norm(x)
        return x + self.down(functional.silu(self.gate(normal)) * self.up(normal))


class Decoder(nn.Module):
    """Each call replaces `token` by the next one. A full context starts again."""

    def __init__(self, layers: int = 12, width: int = 768) -> None:
        super().__init__()
        self.words = nn.Parameter(0.02 * torch.randn(VOCABULARY, width))
        self.layers = nn.ModuleList(Layer(width) for _ in range(layers))
        self.norm = nn.RMSNorm(width)
        self.cosines, self.sines = rotations(CONTEXT)
        self.positions = torch.arange(CONTEXT).view(1, 1, 1, CONTEXT)
        self.position = torch.zeros(1, dtype=torch.long)
        self.token = torch.zeros(1, 1, dtype=torch.long)
        self.caches = [Cache(width, self.position) for _ in range(layers)]

    def forward(self) -> None:
        rotation = self.cosines[self.position], self.sines[self.position]
        mask = self.positions <= self.position
        x = functional.embedding(self.token, self.words)
        for layer, cache in zip(self.layers, self.caches):
            x = layer(x, rotation, cache, mask)
        self.token.copy_(functional.linear(self.norm(x), self.words).argmax(-1))
        self.position.add_(1).remainder_(CONTEXT)


class Transformer(nn.Module):
    def __init__(self, layers: int, length: int, width: int) -> None:
        super().__init__()
        self.layers = nn.ModuleList(Layer(width) for _ in range(layers))
        self.cosines, self.sines = map(nn.Parameter, rotations(length))

    def forward(self, x: Tensor) -> Tensor:
        for layer in self.layers:
            x = layer(x, (self.cosines, self.sines))
        return x


class Perceptron(nn.Module):
    """The norm comes last, so that every layer compiles to the same few kernels."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.up, self.down = nn.Linear(width, 4 * width), nn.Linear(4 * width, width)
        self.norm = nn.LayerNorm(width)

    def forward(self, x: Tensor) -> Tensor:
        return self.norm(x + self.down(functional.relu(self.up(x))))


def gpu_bound() -> Step:
    """In float32 the GPU is the limit at a size of which several processes fit on it."""
    gpt2.WIDTH, gpt2.HEADS, gpt2.LENGTH, gpt2.VOCABULARY = 768, 12, 512, 8192
    training = gpt2.Training()
    tokens, optimizer = training.tokens, training.optimizer

    def step() -> None:
        logits = training.model(tokens[:, :-1])
        loss = functional.cross_entropy(logits.flatten(0, 1), tokens[:, 1:].flatten())
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()

    return step


def captured(step: Step) -> Callable[[], None]:
    """Libraries set themselves up in their first calls, which a capture must not see."""
    stream, graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()
    synchronize()
    with torch.cuda.stream(stream):
        for _ in range(3):
            step()
    synchronize()
    with torch.cuda.graph(graph, stream=stream):
        step()
    replay: Callable[[], None] = graph.replay
    return replay


def decoding(with_graph: bool) -> Step:
    with torch.device(DEVICE):
        decoder = Decoder()
    advance = captured(decoder) if with_graph else decoder

    def step() -> object:
        advance()
        return decoder.token.item()

    return step


def small_input() -> Tensor:
    return torch.randn(SMALL_INPUT, device=DEVICE)


def export() -> Step:
    with torch.device(DEVICE):
        model = Transformer(EXPORTED_LAYERS, *SMALL_INPUT[1:])
    Path(EXPORTED_FILE).parent.mkdir(exist_ok=True)
    return lambda: torch.export.save(torch.export.export(model, (small_input(),)), EXPORTED_FILE)


def exported() -> Step:
    return partial(torch.export.load(EXPORTED_FILE).module(), small_input())


def compiled() -> Step:
    """Tuning is off, so that every process runs the same kernels."""
    with torch.device(DEVICE):
        model = nn.Sequential(*(Perceptron(SMALL_INPUT[2]) for _ in range(COMPILED_LAYERS)))
    options = {"triton.autotune_pointwise": False}
    fast = torch.compile(model, fullgraph=True, dynamic=False, options=options)
    return partial(fast, small_input().flatten(0, 1))


INFERENCE: dict[str, Callable[[], Step]] = {
    "graph-decoding": partial(decoding, with_graph=True),
    "decoding": partial(decoding, with_graph=False),
    "export": export,
    "exported": exported,
    "compiled": compiled,
}


def prepare(job: str) -> Step:
    if job == "gpu-bound":
        return gpu_bound()
    torch.manual_seed(0)
    torch.set_grad_enabled(False)
    torch.set_default_dtype(torch.bfloat16)
    torch.backends.cuda.enable_cudnn_sdp(False)  # it compiles for seconds in every process
    return INFERENCE[job]()


def main(job: str, commands_path: str, replies_path: str) -> None:
    with open(commands_path) as commands, open(replies_path, "w", buffering=1) as replies:
        step = prepare(job)
        print(0, file=replies)
        for line in commands:
            work, count = line.split()
            if work == "threads":
                print(*gpt2.busy_threads(), file=replies)
                continue
            start = time.perf_counter_ns()
            for _ in range(int(count)):
                step()
            synchronize()
            print(time.perf_counter_ns() - start, file=replies)


if __name__ == "__main__":
    main(*sys.argv[1:])

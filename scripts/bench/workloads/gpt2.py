"""A small GPT-2 that trains on command: `gpt2.py COMMANDS REPLIES [PROFILE]`.

It speaks as calls.c does. "warm-up N" and "steps N" train; "threads 0" gives the busy threads' ids.
With PROFILE, torch.profiler records "steps", and "kernels N" saves their GPU times to that file.
"""

import json
import os
import sys
import threading
import time
from collections import Counter
from pathlib import Path

import torch
from torch import nn
from torch.nn import functional
from torch.profiler import ProfilerActivity, profile

LAYERS, WIDTH, HEADS, BATCH, LENGTH, VOCABULARY = 6, 384, 6, 8, 128, 50257
DROPOUT = 0.1
DEVICE = os.environ.get("BENCH_DEVICE", "cuda")  # "cpu" checks a workload without a GPU
synchronize = torch.get_device_module(DEVICE).synchronize


class Block(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.attention_input = nn.Sequential(nn.LayerNorm(WIDTH), nn.Linear(WIDTH, 3 * WIDTH))
        self.attention_output = nn.Sequential(nn.Linear(WIDTH, WIDTH), nn.Dropout(DROPOUT))
        self.perceptron = nn.Sequential(
            nn.LayerNorm(WIDTH),
            nn.Linear(WIDTH, 4 * WIDTH),
            nn.GELU("tanh"),
            nn.Linear(4 * WIDTH, WIDTH),
            nn.Dropout(DROPOUT),
        )

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        heads = self.attention_input(x).view(BATCH, LENGTH, 3, HEADS, -1).permute(2, 0, 3, 1, 4)
        mixed = functional.scaled_dot_product_attention(*heads, dropout_p=DROPOUT, is_causal=True)
        x = x + self.attention_output(mixed.transpose(1, 2).reshape(x.shape))
        return x + self.perceptron(x)


class Model(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.words = nn.Parameter(0.02 * torch.randn(VOCABULARY, WIDTH))
        self.positions = nn.Parameter(0.02 * torch.randn(LENGTH, WIDTH))
        self.blocks = nn.Sequential(*(Block() for _ in range(LAYERS)), nn.LayerNorm(WIDTH))

    def forward(self, tokens: torch.Tensor) -> torch.Tensor:
        x = functional.embedding(tokens, self.words) + self.positions
        return functional.linear(self.blocks(x), self.words)


class Training:
    def __init__(self) -> None:
        torch.manual_seed(0)
        torch.backends.cuda.enable_cudnn_sdp(False)  # it compiles for seconds in every process
        with torch.device(DEVICE):
            self.model = Model()
            self.tokens = torch.randint(VOCABULARY, (BATCH, LENGTH + 1))
        self.optimizer = torch.optim.AdamW(self.model.parameters(), lr=1e-4)

    def run(self, steps: int) -> int:
        """Returns nanoseconds. In bfloat16 the step is bound by launches: a tracer's worst case."""
        start = time.perf_counter_ns()
        for _ in range(steps):
            with torch.autocast(DEVICE, torch.bfloat16):
                logits = self.model(self.tokens[:, :-1])
                loss = functional.cross_entropy(logits.flatten(0, 1), self.tokens[:, 1:].flatten())
            self.optimizer.zero_grad()
            loss.backward()
            self.optimizer.step()
        synchronize()
        return time.perf_counter_ns() - start


def busy_threads() -> list[int]:
    tasks = Path("/proc/self/task").iterdir()
    backward = [int(t.name) for t in tasks if (t / "comm").read_text().startswith("pt_autograd")]
    return [threading.get_native_id(), *backward]


def save_kernel_times(training: Training, steps: int, path: str) -> int:
    with profile(activities=[ProfilerActivity.CUDA]) as profiler:
        elapsed = training.run(steps)
    totals: Counter[str] = Counter()
    for event in profiler.profiler.kineto_results.events():
        on_gpu = event.device_type() == torch.autograd.DeviceType.CUDA
        if on_gpu and not event.is_user_annotation():
            totals[event.name()] += event.duration_ns()
    Path(path).write_text(json.dumps(totals))
    return elapsed


def main(commands_path: str, replies_path: str, profile_path: str = "") -> None:
    with open(commands_path) as commands, open(replies_path, "w", buffering=1) as replies:
        training = Training()
        print(threading.get_native_id(), file=replies)
        for line in commands:
            work, count = line.split()
            if work == "threads":
                print(*busy_threads(), file=replies)
            elif work == "kernels":
                print(save_kernel_times(training, int(count), profile_path), file=replies)
            elif work == "steps" and profile_path:
                with profile(activities=[ProfilerActivity.CPU, ProfilerActivity.CUDA]):
                    elapsed = training.run(int(count))
                print(elapsed, file=replies)
            else:
                print(training.run(int(count)), file=replies)


if __name__ == "__main__":
    main(*sys.argv[1:])

"""Whole training runs: `steps.py COMMANDS REPLIES [EVENTS]`.

"KIND N" trains a new model, and answers with the nanoseconds of its steps and of its loader. With
EVENTS, it saves to that file what torch.profiler saw, with a mark for each line and range that the
host entered.
"""

import json
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from types import FrameType
from typing import Any, Optional

import gpt2
import torch
from torch.nn import functional
from torch.profiler import ProfilerActivity, profile, record_function

MARK, NODE = "mark ", "autograd::engine::evaluate_function"
LOADING_S = 0.04


def mark(text: str) -> None:
    with record_function(MARK + text):
        pass


class Run:
    def __init__(self, kind: str) -> None:
        if kind == "gpu-bound":
            gpt2.BATCH, gpt2.LENGTH = 32, 1024
        self.training = gpt2.Training()
        self.loads = kind == "input-bound"
        self.loading_ns = 0
        self.marks = False

    @contextmanager
    def part(self, name: str) -> Iterator[None]:
        if self.marks:
            mark(f"range {name}")
        with torch.cuda.nvtx.range(name):
            yield

    def load(self) -> None:
        torch.cuda.synchronize()
        start = time.perf_counter_ns()
        time.sleep(LOADING_S)
        self.loading_ns += time.perf_counter_ns() - start

    def step(self) -> None:
        tokens, optimizer = self.training.tokens, self.training.optimizer
        if self.loads:
            self.load()
        with self.part("forward"), torch.autocast("cuda", torch.bfloat16):
            logits = self.training.model(tokens[:, :-1])
            loss = functional.cross_entropy(logits.flatten(0, 1), tokens[:, 1:].flatten())
        with self.part("backward"):
            optimizer.zero_grad()
            loss.backward()
        with self.part("optimizer"):
            optimizer.step()

    def steps(self, count: int) -> int:
        start = time.perf_counter_ns()
        for _ in range(count):
            self.step()
        torch.cuda.synchronize()
        return time.perf_counter_ns() - start


def mark_lines(frame: FrameType, event: str, _: object) -> Any:
    if frame.f_code.co_name not in ("step", "forward"):
        return None
    if frame.f_code.co_filename not in (__file__, gpt2.__file__):
        return None
    shown: Optional[FrameType] = frame.f_back if event == "return" else frame
    while shown and shown.f_code.co_filename not in (__file__, gpt2.__file__):
        shown = shown.f_back
    if shown:
        mark(f"line {Path(shown.f_code.co_filename).name}:{shown.f_lineno}")
    return mark_lines


def save_events(run: Run, count: int, path: str) -> None:
    run.steps(3)
    run.marks = True
    with profile(activities=[ProfilerActivity.CPU, ProfilerActivity.CUDA]) as profiler:
        sys.settrace(mark_lines)
        run.steps(count)
        sys.settrace(None)
    saved: dict[str, list[Any]] = {key: [] for key in ("work", "calls", "marks", "nodes", "ops")}
    for event in profiler.profiler.kineto_results.events():
        name, start, end = event.name(), event.start_ns(), event.start_ns() + event.duration_ns()
        if event.device_type() == torch.autograd.DeviceType.CUDA:
            if not event.is_user_annotation():
                saved["work"].append((start, end, event.correlation_id()))
        elif name.startswith(MARK):
            saved["marks"].append((start, *name.split()[1:]))
        elif name.startswith(NODE):
            saved["nodes"].append((start, end, event.sequence_nr()))
        elif name.startswith("cu"):
            saved["calls"].append((event.correlation_id(), start))
        elif event.sequence_nr() >= 0 and event.fwd_thread_id() == 0:
            saved["ops"].append((start, event.sequence_nr()))
    Path(path).write_text(json.dumps(saved))


def main(commands_path: str, replies_path: str, events: str = "") -> None:
    with open(commands_path) as commands, open(replies_path, "w", buffering=1) as replies:
        print(0, file=replies)
        for line in commands:
            kind, count = line.split()
            run, steps = Run(kind), int(count)
            if events:
                save_events(run, steps, events)
            print(0 if events else run.steps(steps), run.loading_ns, file=replies)


if __name__ == "__main__":
    main(*sys.argv[1:])

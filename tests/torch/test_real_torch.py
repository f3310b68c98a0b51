"""Real builds of PyTorch on the stand-in: its own figures are the truth."""

import functools
import json
import textwrap

import harness
import pytest
from harness import DEPS, MIB, STANDIN, one, select
from real_torch import provide_libraries
from torch_parts import notes, peaks

pytestmark = [pytest.mark.long, pytest.mark.parametrize("release", ["2.2.2", "2.16.0"])]

START = """
import sys, time, torch
from torch import nn
MIB, BYTES = 1 << 20, {"dtype": torch.uint8, "device": "cuda"}
"""
# PyTorch's autograd thread aborts, traced or not, if it still waits for the GIL when Python ends.
SITE = "import atexit, time; atexit.register(time.sleep, 0.2)"


@functools.cache
def setting(release):
    packages, libraries = DEPS / f"torch-{release}" / "site-packages", harness.new_folder()
    provide_libraries(packages / "torch", libraries)
    (libraries / "sitecustomize.py").write_text(SITE)
    return {"PYTHONPATH": f"{packages}:{libraries}", "LD_LIBRARY_PATH": f"{libraries}:{STANDIN}"}


def trace(release, text, *arguments, allocator=None, **how):
    made = harness.script(START + textwrap.dedent(text))
    env = setting(release) | {"PYTORCH_CUDA_ALLOC_CONF": allocator}
    env["TORCH_CUDA_EXPANDABLE_SEGMENTS_IPC"] = 0  # or it asks NVML
    return made, made.trace(*arguments, env=env, **how)


TRAINING = """
    from torch.utils.checkpoint import checkpoint
    table = nn.Parameter(torch.ones(64 * MIB, device="cuda"))  # mark table
    model = nn.Sequential(nn.Linear(512, 512), nn.GELU(), nn.Linear(512, 512)).cuda()
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1, momentum=0.9)
    for step in range(4):
        batch = table[: 512 * 512].view(512, 512)  # mark slice
        with torch.autocast("cuda"):
            hidden = checkpoint(model, batch, use_reentrant=step % 2 == 0)
        hidden.float().sum().backward()
        optimizer.step()
        table.grad = None
    print(torch.cuda.max_memory_allocated())
"""


def test_the_peak_is_pytorchs_own(release):
    made, run = trace(release, TRAINING)
    by_line = peaks(run.report)
    assert sum(row["peak_bytes"] for row in run.report["tensors"]) == int(run.stdout)
    assert by_line[made.line("table"), False] == by_line[made.line("slice"), True] == 256 * MIB
    assert all(row["site"] for row in run.report["tensors"])
    assert (run.report["verdict"], run.report["growth"]) == ("clean", [])
    assert "segments" not in notes(run.report)


def test_the_asynchronous_back_end(release):
    made, run = trace(release, TRAINING, allocator="backend:cudaMallocAsync", compare=False)
    by_line = peaks(run.report)
    assert by_line[made.line("table"), False] == by_line[made.line("slice"), True] == 256 * MIB
    device = run.report["devices"][0]
    assert device["tensors"]["peak_bytes"] == device["peak_bytes"]


def test_expandable_segments(release):
    text = """
        kept = [torch.ones(30 * MIB, **BYTES) + step for step in range(5)]  # mark kept
        print(torch.cuda.max_memory_allocated())
    """
    made, run = trace(release, text, allocator="expandable_segments:True")
    assert {row["site"]["line"] for row in run.report["tensors"]} == {made.line("kept")}
    assert sum(row["peak_bytes"] for row in run.report["tensors"]) == int(run.stdout) == 180 * MIB


def test_a_captured_graph(release):
    text = """
        source, graph = torch.ones(MIB, **BYTES), torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            result = source.repeat(8) + 1  # mark captured
        graph.replay()
        print(torch.cuda.max_memory_allocated())
    """
    made, run = trace(release, text)
    assert run.report["devices"][0]["tensors"]["peak_bytes"] == int(run.stdout)
    assert peaks(run.report)[made.line("captured"), False] == 16 * MIB


def test_pytorchs_own_tools_see_what_they_saw(release):
    text = """
        import json
        torch.ones(1, device="cuda")
        torch.cuda.memory._record_memory_history(stacks="python")
        with torch.autograd.profiler.profile(profile_memory=True) as profile:
            kept = [torch.empty(size * MIB, **BYTES) for size in (2, 4)], torch.empty(100)
        events = torch.cuda.memory._snapshot()["device_traces"][0]
        on_gpu = lambda event: getattr(event, "device_memory_usage", None) or getattr(
            event, "cuda_memory_usage", 0)
        print(json.dumps([sum(map(on_gpu, profile.function_events)),
                          [event["size"] for event in events if event["action"] == "alloc"]]))
    """
    _, run = trace(release, text)
    assert json.loads(run.stdout) == [6 * MIB, [2 * MIB, 4 * MIB]]


def test_losses_that_keep_their_graphs(release):
    text = """
        layer, total = nn.Linear(1024, 1024).cuda(), 0
        batch = torch.ones(1024, 1024, device="cuda")
        for step in range(100):
            hidden = layer(batch).relu()  # mark hidden
            total += hidden.square().mean()
            time.sleep(0.1)
    """
    made, run = trace(release, text, compare=False)
    one([one(run.report["growth"])], line=made.line("hidden"), bytes=400 * MIB, kind="tensor")


@pytest.mark.parametrize(("fraction", "reason"), [(1.0, "held"), (0.25, "capped")])
def test_a_shortage(release, fraction, reason):
    text = f"""
        torch.cuda.set_per_process_memory_fraction({fraction})
        try:
            torch.empty(1 << 40, **BYTES)  # mark caught
        except RuntimeError:
            kept = []
        while True:
            kept.append(torch.empty(100 * MIB, **BYTES))  # mark fatal
    """
    made, run = trace(release, text, status=1, compare=False)
    one([one(run.report["errors"])], reason=reason, line=made.line("fatal"), count=1)
    assert select(run.report["probes"], reason="too-large", line=made.line("caught"))

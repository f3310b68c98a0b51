"""timeline=PATH, read by the rules of the Trace Event Format."""

import json
import signal
from collections import Counter, defaultdict
from decimal import Decimal

import pytest
from feature_parts import notes, program
from harness import MIB

REQUIRED = {
    "X": {"pid", "tid", "name", "ts", "dur"},
    "C": {"pid", "name", "ts", "args"},
    "M": {"pid", "name", "args"},
    "i": {"pid", "tid", "name", "ts"},
}


class Timeline:
    def __init__(self, path):
        self.events = json.loads(path.read_text("utf-8"), parse_float=Decimal)["traceEvents"]
        self.slices, self.counters, self.names = defaultdict(list), defaultdict(list), {}
        for event in self.events:
            assert REQUIRED[event["ph"]] <= event.keys(), event
            if event["ph"] == "X":
                self.slices[event["tid"]].append(event)
            elif event["ph"] == "C":
                self.counters[event["name"]].append(event["args"]["bytes"])
            elif event["name"] == "thread_name":
                self.names[event["tid"]] = event["args"]["name"]
        for track in self.slices.values():
            track.sort(key=lambda event: event["ts"])
            # A viewer drops a slice that partly overlaps another on its track.
            for earlier, later in zip(track, track[1:]):
                assert earlier["ts"] + earlier["dur"] <= later["ts"], (earlier, later)

    def gpu_tracks(self):
        return [self.slices[track] for track, name in self.names.items() if name.startswith("GPU")]


def test_calls_gpu_work_and_memory():
    made = program(
        """
        pthread_t thread;
        OK(cudaMalloc(&a, MIB));
        OK(cudaMalloc(&b, 2 * MIB));
        OK(cudaStreamCreate(&first));
        OK(cudaStreamCreate(&second));
        TIMES(40) OK(LAUNCH(step, first));
        TIMES(3) OK(LAUNCH(odd, second));
        OK(cudaDeviceSynchronize());
        OK(cudaFree(a));
        cudaFree(a);
        pthread_create(&thread, NULL, release, NULL);
        pthread_join(thread, NULL);
        """,
        before="""
        #include <pthread.h>
        KERNEL_NAMED(odd, "a\\"b\\\\c\\xff")
        static void *release(void *unused) { cudaFree(b); return NULL; }
        """,
    )
    run = made.trace(options="timeline=t.json timing=all", env={"STANDIN_KERNELS": "step=1ms"})
    timeline = Timeline(run.folder / "t.json")
    calls = timeline.slices.pop(run.pid)
    assert Counter(call["name"] for call in calls)["cudaLaunchKernel"] == 43
    assert [call["args"].get("status") for call in calls if call["name"] == "cudaFree"] == [None, 1]
    (other,) = (track for tid, track in timeline.slices.items() if tid not in timeline.names)
    assert [call["name"] for call in other] == ["cudaFree"]

    steps, odd = sorted(timeline.gpu_tracks(), key=len, reverse=True)
    assert [work["name"] for work in steps] == ["step"] * 40
    assert [float(work["dur"]) for work in steps] == pytest.approx([1000] * 40, abs=5)
    (wait,) = (call for call in calls if call["name"] == "cudaDeviceSynchronize")
    assert abs(steps[-1]["ts"] + steps[-1]["dur"] - wait["ts"] - wait["dur"]) < 100
    assert len(odd) == 3 and odd[0]["name"].startswith('a"b\\c')
    assert timeline.counters == {"device 0 memory": [MIB, 3 * MIB, 2 * MIB, 0]}


BUSY = "TIMES(20000) OK(LAUNCH(step, 0));"


def test_it_is_off_by_default():
    assert list(program(BUSY).trace().folder.iterdir()) == []


def test_it_stops_at_its_cap_and_says_so():
    run = program(BUSY).trace(options="timeline=t.json timeline_mb=1")
    assert 0.99 * MIB < (run.folder / "t.json").stat().st_size <= MIB
    assert "stops here" in Timeline(run.folder / "t.json").events[-1]["name"]
    assert "it reached timeline_mb=1" in notes(run.report)
    assert run.calls["cudaLaunchKernel"] == 20000


def test_a_killed_process_leaves_a_whole_file():
    made = program(BUSY + "raise(SIGKILL);", before="#include <signal.h>")
    run = made.trace(options="timeline=t.json", status=-signal.SIGKILL)
    assert len(Timeline(run.folder / "t.json").slices[run.pid]) > 15000


def test_a_forked_child_does_not_write_into_it():
    made = program(
        "OK(LAUNCH(step, 0)); if (fork() == 0) exit(0); wait(NULL); OK(LAUNCH(step, 0));",
        before="#include <sys/wait.h>",
    )
    run = made.trace(options="timeline=t.json")
    (path,) = run.folder.iterdir()
    assert [call["name"] for call in Timeline(path).slices[run.pid]].count("cudaLaunchKernel") == 2


@pytest.mark.parametrize("path", ["/proc/none/t.json", "/dev/stdout"])
def test_a_path_that_cannot_be_used_is_said_and_the_program_goes_on(path):
    run = program(BUSY).trace(options=f"timeline={path}")
    assert f"cannot write the timeline {path}" in run.text
    assert run.report["verdict"] == "clean"

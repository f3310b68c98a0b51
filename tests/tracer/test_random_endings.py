"""Ends by signal, at random moments of a multi-threaded run."""

import json
import os
import random
import time
from pathlib import Path
from signal import SIGABRT, SIGINT, SIGSEGV, SIGTERM

import pytest
from harness import MIB, build

BUSY_THREADS = Path(__file__).parent / "busy_threads.c"
BATCHES = 10


def check_endings(seed, runs):
    chance = random.Random(seed)
    program = build(BUSY_THREADS, ("static", "shared")[seed % 2])
    for _ in range(runs):
        numbers = chance.choices([SIGTERM, SIGINT, SIGABRT, SIGSEGV], k=chance.choice([1, 1, 2]))
        extra = chance.choice(["", "", "timing=all", "interval=0.001"])
        with program.start(options=f"json=r.json log=r.txt {extra}") as process:
            process.read_line()
            # Linux prefers the thread whose id the signal was sent to.
            threads = [int(name) for name in os.listdir(f"/proc/{process.pid}/task")]
            for number in numbers:
                time.sleep(chance.uniform(0, 0.003))
                try:
                    os.kill(chance.choice(threads), number)
                except ProcessLookupError:
                    break
            run = process.finish()
        assert -run.status in numbers, run.stderr
        assert sorted(path.name for path in run.folder.iterdir()) == ["r.json", "r.txt"]
        report = json.loads((run.folder / "r.json").read_text())
        assert report["process"]["signal"] == -run.status
        assert report["process"]["leaked_bytes"] >= MIB
        assert (run.folder / "r.txt").read_text().endswith(f"Run {report['run']}.\n")


@pytest.mark.long
@pytest.mark.parametrize("seed", range(BATCHES))
def test_no_hang_and_no_half_written_file(seed):
    check_endings(seed, runs=100)


@pytest.mark.parametrize("seed", [BATCHES, BATCHES + 1])
def test_a_few_endings(seed):
    check_endings(seed, runs=24)

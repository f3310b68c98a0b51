"""Ends by signal, at random moments of a multi-threaded run."""

import json
import os
import random
import time
from pathlib import Path
from signal import SIGABRT, SIGINT, SIGSEGV, SIGTERM

import pytest
from harness import MIB, build, build_library, build_main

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


def test_a_signal_during_another_threads_first_call_leaves_a_report():
    slow = build_library(
        """
        #include <unistd.h>
        volatile int is_starting;
        int __sigaction(int, const void *, void *);
        int sigaction(int number, const void *action, void *old) {
            if (!is_starting++)
                usleep(100000);
            return __sigaction(number, action, old);
        }
        """,
        "none",
    )
    before = """
        #include <pthread.h>
        #include <signal.h>
        extern volatile int is_starting;
        static void *start(void *unused) { return cuInit(0), unused; }
    """
    body = """
        pthread_t first;
        pthread_create(&first, NULL, start, NULL);
        while (!is_starting) {}
        OK(cuInit(0));
        raise(SIGTERM);
    """
    program = build_main(body, "none", before, (slow.path, f"-Wl,-rpath,{slow.path.parent}"))
    assert program.trace(status=-SIGTERM, compare=False).report["process"]["signal"] == SIGTERM

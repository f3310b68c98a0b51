"""The tests give the same results however their runner was started."""

import re
import signal
import subprocess
import sys
import textwrap

import harness
import pytest

SHOW = ["cat", "/proc/self/status"]
IGNORE_AND_BLOCK_ALL = """
    import os, signal, sys
    for number in signal.valid_signals() - {signal.SIGKILL, signal.SIGSTOP}:
        signal.signal(number, signal.SIG_IGN)
    signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
    os.execv(sys.executable, [sys.executable, *sys.argv[1:]])
"""
HANGS_UP = """
    import os, signal, subprocess
    def test_a_child_outlives_a_hangup_of_the_job():
        with subprocess.Popen("cat", stdin=subprocess.PIPE) as child:
            os.killpg(os.getpgid(os.getppid()), signal.SIGHUP)
            os.kill(os.getpid(), signal.SIGHUP)
        assert child.returncode == 0
"""


def signals_in(status, field):
    bits = int(re.search(rf"^{field}:\s*(\w+)", status, re.MULTILINE)[1], 16)
    return {number for number in signal.valid_signals() if bits >> (number - 1) & 1}


def run_pytest(starter, *arguments):
    command = [*starter, "-m", "pytest", "-p", "no:cacheprovider", *arguments]
    return harness.run(command, {"PYTHONPATH": harness.ROOT / "tests"})


def test_a_child_ignores_and_blocks_no_signal():
    for status in (harness.run(SHOW).stdout, subprocess.check_output(SHOW, text=True)):
        assert signals_in(status, "SigIgn") == signals_in(status, "SigBlk") == set()


@pytest.mark.parametrize("workers", [0, 1])
def test_nor_does_it_when_the_runner_ignores_and_blocks_all(workers):
    starter = [sys.executable, "-c", textwrap.dedent(IGNORE_AND_BLOCK_ALL)]
    case = f"{__file__}::{test_a_child_ignores_and_blocks_no_signal.__name__}"
    run = run_pytest(starter, f"-n{workers}", case)
    assert run.status == 0 and "1 passed" in run.stdout, run


def test_nohup_still_shields_the_run(tmp_path):
    case = tmp_path / "test_hangup.py"
    case.write_text(textwrap.dedent(HANGS_UP))
    run = run_pytest(["nohup", sys.executable], "-n1", "-p", "conftest", case)
    assert run.status == 0 and "1 passed" in run.stdout, run

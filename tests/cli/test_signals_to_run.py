"""However a signal is sent to a job under `cudatrace run`, the command gets it once."""

import contextlib
import os
from pathlib import Path
from signal import SIGCONT, SIGINT, SIGKILL, SIGRTMAX, SIGRTMIN, SIGSTOP, SIGTERM

import harness
import pytest
from cli_parts import COMMAND

# The kernel merges no real-time signals, so with those each copy shows.
COUNTER = """
    #include <signal.h>
    #include <stdio.h>
    #include <unistd.h>
    int main(int argc, char **argv) {
        sigset_t all;
        sigfillset(&all);
        sigdelset(&all, SIGCONT);
        sigprocmask(SIG_BLOCK, &all, NULL);
        if (argc > 1)
            setpgid(0, 0);
        dprintf(1, "%d\\n", getpid());
        for (int number; sigwait(&all, &number) == 0 && number != SIGRTMAX;)
            dprintf(1, "%d\\n", number);
    }
"""


class Job:
    def __init__(self, process):
        self.process, self.run, self.command = process, process.pid, int(process.read_line())
        children = harness.run(["pgrep", "-P", self.run]).stdout.split()
        (self.witness,) = set(map(int, children)) - {self.command}

    def rest(self):
        """The signals that came before a last one, which `run` passes on after all others."""
        os.kill(self.run, SIGRTMAX)
        done = self.process.finish()
        assert done.status == 0
        return [int(word) for word in done.stdout.split()]


@contextlib.contextmanager
def counting(*words):
    command = [COMMAND, "run", harness.build(COUNTER, "none").path, *words]
    with harness.Process(command, harness.environment()) as process:
        yield Job(process)


@pytest.mark.parametrize("number", [SIGINT, SIGTERM, SIGRTMIN])
@pytest.mark.parametrize("send", [os.kill, os.killpg], ids=["to run", "to the group"])
def test_a_signal_comes_once(send, number):
    with counting() as job:
        send(job.run, number)
        assert job.rest() == [number]


def test_each_signal_to_run_alone_comes():
    with counting() as job:
        for _ in range(300):
            os.kill(job.run, SIGRTMIN)
        assert job.rest() == [SIGRTMIN] * 300


@contextlib.contextmanager
def all_at_once(job):
    """Makes the load on this machine irrelevant, by stopping `run` while signals are sent."""
    os.kill(job.run, SIGSTOP)
    os.waitpid(job.run, os.WUNTRACED)
    yield
    os.kill(job.run, SIGCONT)


def test_timeouts_signals_to_its_child_and_then_its_group_come_once():
    with counting() as job:
        with all_at_once(job):
            os.kill(job.run, SIGRTMIN)
            os.killpg(job.run, SIGRTMIN)
        assert job.rest() == [SIGRTMIN]


@pytest.mark.parametrize("words", [[], ["in a group of its own"]])
def test_a_supervisors_signal_to_each_process_comes_once(words):
    with counting(*words) as job:
        while os.getpgid(job.witness) == job.run and words:
            os.sched_yield()
        with all_at_once(job):
            for pid in (job.run, job.command, job.witness):
                os.kill(pid, SIGRTMIN)
        assert job.rest() == [SIGRTMIN]


def test_a_command_that_left_the_group_still_gets_the_groups_signal():
    with counting("in a group of its own") as job:
        os.killpg(job.run, SIGRTMIN)
        assert job.rest() == [SIGRTMIN]


@pytest.mark.parametrize("pattern", [["cudatrace"], ["-f", "cudatrace run"], ["-f", "/program$"]])
def test_a_search_by_name_finds_the_witness_only_with_the_command(pattern):
    with counting() as job:
        found = set(map(int, harness.run(["pgrep", "-s", job.run, *pattern]).stdout.split()))
        assert job.run in found
        assert (job.witness in found) == (job.command in found)


@pytest.mark.parametrize("number", [SIGKILL, SIGSTOP])
def test_signals_still_come_without_the_witness(number):
    with counting() as job:
        os.kill(job.witness, number)
        os.kill(job.run, SIGTERM)
        assert job.rest() == [SIGTERM]
        assert not Path(f"/proc/{job.witness}").exists()

"""Jobs of several ranks on the stand-in for NCCL."""

import contextlib
import json
import time
from pathlib import Path
from signal import SIGTERM

import harness
from harness import COMMAND, STANDIN, build, new_folder

NCCL = (STANDIN / "libnccl.so.2",)
PATIENCE = 1.1  # seconds: a shorter wait is no stall


def training_job():
    return build(Path(__file__).with_name("nccl_job.c"), "shared", NCCL)


class Job:
    """Each rank prints `joined`, and `ready` before its last step."""

    def __init__(self, program, size, *arguments, options="", launcher=True, env=None):
        self.folder, meeting = new_folder(), new_folder()
        self.stack = contextlib.ExitStack()
        self.ranks = []
        for rank in range(size):
            own = {
                "JOB_RANK": rank,
                "JOB_SIZE": size,
                "STANDIN_NCCL_FOLDER": meeting,
                **(env or {}),
            }
            own |= {"RANK": rank, "WORLD_SIZE": size} if launcher else {}
            process = program.start(
                *arguments, options=f"json={self.folder}/%p.json {options}", env=own
            )
            self.ranks.append(self.stack.enter_context(process))

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.stack.close()

    def let_it_hang(self):
        """A wait counts once it is twice as long as the usual gaps, on any machine."""
        start = time.monotonic()
        assert {process.read_line() for process in self.ranks} == {"joined"}
        assert {process.read_line() for process in self.ranks} == {"ready"}
        time.sleep(PATIENCE + min(time.monotonic() - start, 5))

    def end(self, number=SIGTERM):
        for process in self.ranks if number else []:
            process.send(number)
        return [process.finish() for process in self.ranks]

    def merged(self):
        return merge(self.folder)


def merge(*paths):
    """The report, and its text."""
    target = new_folder() / "merged.json"
    done = harness.run([COMMAND, "report", "--json", "-o", target, *paths])
    assert done.status == 0, done.stderr
    return harness.read_report(target), harness.run([COMMAND, "report", *paths]).stdout


def await_that(condition):
    deadline = time.monotonic() + harness.TIMEOUT
    while not (found := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
    return found


def saved(folder):
    return [json.loads(path.read_text()) for path in sorted(folder.glob("*.json"))]


def ranks_of(stall, **wanted):
    return sorted(
        {n for party in harness.select(stall["related"], **wanted) for n in party["ranks"]}
    )

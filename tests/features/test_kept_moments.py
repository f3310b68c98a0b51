"""The moment kept at a signal or an abort explains a hang, and hides nothing that comes later."""

from signal import SIGALRM, SIGSEGV, SIGUSR2

import pytest
from harness import build_main, one
from job_parts import await_that

RANK = """
    #include "libraries.h"
    #include <signal.h>
    #include <unistd.h>
    KERNEL(spin)
    static void *comm;
    static void note(int number) {}
    static void crash(void) { *(volatile int *)8 = 0; } // mark crash
    static void join(void) {
        struct nccl_id id;
        signal(SIGINT, note);
        OK(ncclGetUniqueId(&id));
        OK(ncclCommInitRank(&comm, 2, id, 0));
    }
    static void hang(void) {
        OK(LAUNCH(spin, 0)); // mark launch
        cudaDeviceSynchronize();
    }
"""
HANGING = {"STANDIN_KERNELS": "spin=hang"}


def rank(body):
    return build_main("join();" + body, "shared", RANK, ("-l:libnccl.so.2",))


def test_a_crash_after_a_handled_signal_is_shown_as_it_is():
    program = rank("raise(SIGINT); crash();")
    report = program.trace(status=-SIGSEGV).report
    one(report["threads"], failed=True, line=program.line("crash"))
    assert report["process"]["seen_at"] is None


def test_a_crash_after_an_abort_is_shown_beside_that_moment():
    program = rank("usleep(200000); OK(ncclCommAbort(comm)); crash();")
    report = program.trace(options="stall=0.1", status=-SIGSEGV).report
    one(report["threads"], failed=True, line=program.line("crash"))
    assert report["process"]["seen_at"] == "abort"


def test_a_hang_after_a_handled_signal_is_in_the_final_report():
    program = rank("raise(SIGINT); alarm(2); hang();")
    report = program.trace(options="stall=0.1", env=HANGING, status=-SIGALRM, compare=False).report
    one(report["stalls"], cause="kernel-running", line=program.line("launch"))


@pytest.mark.parametrize(
    ("options", "step", "call"),
    [("stall=0.1", "hang();", "cudaDeviceSynchronize"), ("signal=USR2", "getchar();", None)],
)
def test_a_later_snapshot_shows_the_present(options, step, call):
    program = rank('raise(SIGINT); dprintf(1, "ready\\n");' + step)
    with program.start(options=f"{options} log=/dev/null", env=HANGING) as process:
        process.read_line()

        def present():
            if not call:
                process.send(SIGUSR2)
            return [each for each in process.reports() if not each["process"]["seen_at"]]

        (report,) = await_that(present)
    one(report["threads"], thread=process.pid, call=call)

"""The shim neither holds the program's standard error open, nor waits long for its reader."""

import contextlib
import os
import subprocess

import harness
from harness import MIB, SHIM, build_main, read_report


def closing():
    return build_main(
        """
        void *block;
        OK(cudaMalloc(&block, MIB));
        if (argc > 1)
            close(2);
        while (getchar() != EOF)
            ;
        """,
        before="#include <unistd.h>",
    )


def with_stderr(stream, folder, *arguments):
    env = harness.environment(LD_PRELOAD=SHIM, CUDATRACE_OPTIONS="json=r.json")
    how = {"env": env, "cwd": folder, "stderr": stream, "stdin": subprocess.DEVNULL}
    subprocess.run(closing().command(*arguments), timeout=harness.TIMEOUT, check=True, **how)


def test_the_reader_sees_the_end_while_a_daemon_lives_on():
    with closing().start("close") as process:
        assert process.popen.stderr.read() == b""
        run = process.finish()
    assert run.report["process"]["leaked_bytes"] == MIB


def test_a_file_that_the_program_closed_still_gets_the_report(tmp_path):
    with open(tmp_path / "errors", "w") as file:
        with_stderr(file, tmp_path, "close")
    assert "1.00 MiB leaked" in (tmp_path / "errors").read_text()


def test_a_full_pipe_that_nobody_reads_does_not_stop_the_exit(tmp_path):
    reading, writing = os.pipe2(os.O_NONBLOCK)
    with contextlib.suppress(BlockingIOError):
        while True:
            os.write(writing, bytes(4096))
    os.set_blocking(writing, True)
    with_stderr(writing, tmp_path)
    assert os.get_blocking(writing)
    os.close(reading)
    os.close(writing)
    assert read_report(tmp_path / "r.json")["process"]["leaked_bytes"] == MIB

"""Where the report goes. It is never lost, and a file is whole or absent."""

import json
import os
import socket

import harness
import pytest
from harness import MIB, build_main, one, read_report

LEAK = "void *block; OK(cudaMalloc(&block, MIB)); // mark leak\n"
HEADERS = """
    #include <fcntl.h>
    #include <sys/resource.h>
    #include <unistd.h>
"""


def leaking(first="", last=""):
    return build_main(first + LEAK + last, before=HEADERS)


def names(folder):
    return sorted(path.name for path in folder.iterdir())


def json_within(text):
    return json.JSONDecoder().raw_decode(text, text.index("{"))[0]


def test_the_text_goes_to_standard_error_or_the_log_and_names_the_line():
    program = leaking()
    place = f"program.c:{program.line('leak')}"
    plain, logged = program.trace(), program.trace(options="log=out.txt")
    assert place in plain.stderr
    assert place in (logged.folder / "out.txt").read_text()
    assert plain.stdout == logged.stdout == logged.stderr == ""
    assert "\033" not in plain.stderr


def test_paths_expand():
    run = leaking().trace(options="json=%p_%h_%r_%q{JOB}_%q{UNSET}%%", env={"JOB": "é", "RANK": 7})
    assert names(run.folder) == [f"{run.pid}_{socket.gethostname()}_7_é_%"]


def test_a_relative_path_means_the_folder_that_the_program_started_in():
    folder = harness.new_folder()
    (folder / "inner").mkdir()
    leaking(first='OK(chdir("inner"));').trace(options="json=r.json log=r.txt", cwd=folder)
    assert names(folder) == ["inner", "r.json", "r.txt"]
    assert names(folder / "inner") == []


def test_a_file_replaces_an_earlier_runs_without_being_rewritten_in_place():
    folder = harness.new_folder()
    first = leaking().trace(options="json=r.json log=r.txt", cwd=folder)
    with open(folder / "r.json") as still_open:
        second = leaking().trace(options="json=r.json log=r.txt", cwd=folder)
        assert json.load(still_open)["process"]["pid"] == first.pid
    assert read_report(folder / "r.json")["process"]["pid"] == second.pid
    assert names(folder) == ["r.json", "r.txt"]


def test_a_symbolic_link_is_followed_and_stays():
    folder = harness.new_folder()
    (folder / "link.json").symlink_to("target.json")
    leaking().trace(options="json=link.json", cwd=folder)
    assert (folder / "link.json").is_symlink()
    one(read_report(folder / "target.json")["leaks"])


def test_a_stream_is_written_to_and_not_replaced():
    run = leaking().trace(options="json=/dev/stdout log=/dev/null", compare=False)
    one(json.loads(run.stdout)["leaks"], bytes=MIB)
    assert run.stderr == ""


@pytest.mark.parametrize(
    ("path", "reason"),
    [
        ("missing/r", "no such folder"),
        ("file/r", "not a folder"),
        ("folder", "it is a folder"),
        ("pipe", "nothing reads from it"),
        ("/dev/full", "no space left"),
        ("x" * 300, "too long"),
    ],
    ids=lambda value: value[:12],
)
def test_an_unwritable_path_sends_the_report_to_standard_error(path, reason):
    folder = harness.new_folder()
    (folder / "file").touch()
    (folder / "folder").mkdir()
    os.mkfifo(folder / "pipe")
    as_text = leaking().trace(options=f"log={path}", cwd=folder).stderr
    assert reason in as_text.splitlines()[0]
    assert "1.00 MiB" in as_text
    as_json = leaking().trace(options=f"json={path}", cwd=folder).stderr
    one(json_within(as_json)["leaks"], bytes=MIB)
    assert names(folder) == ["file", "folder", "pipe"]


def test_a_write_that_fails_halfway_leaves_the_earlier_file_and_raises_no_signal():
    folder = harness.new_folder()
    (folder / "r.json").write_text("earlier")
    program = leaking(last="setrlimit(RLIMIT_FSIZE, &(struct rlimit){100, 100});")
    run = program.trace(options="json=r.json", cwd=folder)
    assert (names(folder), (folder / "r.json").read_text()) == (["r.json"], "earlier")
    one(json_within(run.stderr)["leaks"], bytes=MIB)


def test_a_program_that_used_up_its_descriptors_still_gets_a_report():
    program = leaking(
        last="setrlimit(RLIMIT_NOFILE, &(struct rlimit){20, 20}); while (dup(0) > 0);"
    )
    assert "1.00 MiB" in program.trace().stderr


def test_standard_error_closed_after_the_first_call_still_gets_the_report():
    in_a_script = ["sh", "-c", '"$0"; true', leaking(last="fclose(stderr);").path]
    assert "1.00 MiB" in harness.trace(in_a_script).stderr


REUSE = 'close(2); EXPECT(2, open("data", O_WRONLY | O_CREAT, 0600)); write(2, "mine", 4);'


@pytest.mark.parametrize(
    ("first", "last"),
    [(REUSE, ""), ("", "for (int i = 3; i < 1000; i++) close(i);" + REUSE)],
    ids=["before the first call", "with all others"],
)
def test_a_file_that_took_descriptor_2_is_never_written_to(first, last):
    run = leaking(first, last).trace(env={"CUDATRACE_OPTIONS": "typo=1"})
    assert (run.folder / "data").read_text() == "mine"
    assert "1.00 MiB" in (run.folder / f"cudatrace.{run.pid}.log").read_text()


def test_a_program_started_without_standard_error():
    command = ["sh", "-c", 'exec "$0" 2>&-', leaking().path]
    run = harness.trace(command, env={"CUDATRACE_OPTIONS": None})
    assert "1.00 MiB" in (run.folder / f"cudatrace.{run.pid}.log").read_text()


def test_a_reader_that_has_gone_does_not_kill_the_program():
    with leaking(last="getchar();").start() as process:
        process.popen.stderr.close()
        process.popen.stdin.close()
        assert process.popen.wait(harness.TIMEOUT) == 0
        one(one(process.reports())["leaks"], bytes=MIB)

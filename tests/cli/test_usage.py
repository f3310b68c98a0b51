"""Help, mistakes in the arguments, and what is only for a terminal."""

import json
import os
import re
import select
import subprocess

import pytest
from cli_parts import COMMAND, ROOT, cudatrace, leak, on_terminal, read_terminal, report, save

COMMANDS = ["run", "report", "diff", "html", "top", "devices"]


def flags_in(text):
    return set(re.findall(r"--[a-z][a-z-]*", text)) - {"--help"}


def test_help_lists_every_command():
    text = cudatrace("--help").stdout
    assert re.findall(r"^  (\w+) ", text, re.MULTILINE) == COMMANDS
    assert cudatrace(status=2).stderr == text


@pytest.mark.parametrize("command", COMMANDS)
def test_each_command_has_help_and_the_version(command):
    text = cudatrace(command, "--help").stdout
    assert text.startswith(f"Usage: cudatrace {command}")
    assert text == cudatrace(command, "-h").stdout == cudatrace("help", command).stdout
    assert max(map(len, text.splitlines())) <= 100
    version = re.search(r'VERSION "(.*)"', (ROOT / "include/cudatrace/version.h").read_text())[1]
    for words in (["--version"], [command, "--version"]):
        assert cudatrace(*words).stdout == f"cudatrace {version}\n"


@pytest.mark.parametrize("command", COMMANDS)
def test_the_manual_and_the_man_page_have_each_commands_flags(command):
    flags = flags_in(cudatrace(command, "--help").stdout)
    man = (ROOT / "docs/cudatrace.1").read_text().replace("\\-", "-")
    assert flags_in(man.split(f".SS {command}\n")[1].split("\n.S")[0]) == flags
    page = (ROOT / "docs" / ("viewing.md" if command == "html" else "command.md")).read_text()
    page = page.replace("\n## The page\n", "\n## html\n")
    assert flags_in(page.split(f"\n## {command}\n")[-1].split("\n## ")[0]) >= flags


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("./app", "To trace a program: cudatrace run --"),
        ("run", "name a command to run"),
        ("report", "name a report"),
        ("report --bogus x", "unknown option --bogus"),
        ("report -x", "unknown option -x"),
        ("report x --rows", "--rows needs a value"),
        ("report --rows 0 x", "--rows takes a whole number from 1"),
        ("report --json=out x", "--json takes no value"),
        ("report --json --folded x", "choose one of --json and --folded"),
        ("report --folded=time x", "--folded takes peak, leaks or tensors"),
        ("diff x", "name two reports"),
        ("devices 0", "unexpected '0'"),
    ],
)
def test_a_mistake_gets_one_line(words, message):
    (line,) = cudatrace(*words.split(), status=125 if words == "run" else 2).stderr.splitlines()
    assert message in line


def test_the_tracers_options_are_listed():
    assert "  timing=sample|all|off" in cudatrace("run", "--options", "help=1").stdout


def test_the_command_needs_no_library_but_glibc():
    dynamic = subprocess.run(["readelf", "-d", COMMAND], capture_output=True, text=True).stdout
    needed = set(re.findall(r"NEEDED.*\[(\w+)", dynamic))
    shipped_with_it = {path.name.split(".")[0] for path in COMMAND.parent.glob("libjansson.so.*")}
    assert {"libc"} <= needed <= {"libc", "libdl", "libpthread", "ld"} | shipped_with_it


def shown(*words, **variables):
    with on_terminal(*words, **variables) as (_, terminal):
        return read_terminal(terminal)


@pytest.mark.parametrize("command", ["report", "diff"])
def test_colour_is_only_for_a_terminal_that_wants_it(tmp_path, command):
    path = save(tmp_path / "r.json", report(leaks=[leak()]))
    words = [command, path, path] if command == "diff" else [command, path]
    plain, coloured = cudatrace(*words).stdout, shown(*words)
    assert "\x1b[1;3" in coloured
    assert re.sub(r"\x1b\[[\d;]*m", "", coloured) == plain
    assert shown(*words, NO_COLOR=1) == shown(*words, TERM="dumb") == plain


def test_a_page_is_not_poured_into_a_terminal(tmp_path):
    assert "as in -o report.html" in shown("html", save(tmp_path / "r.json", report()))


def test_a_long_merge_shows_progress_and_clears_it(tmp_path):
    # Pipes, so that the merge lasts until progress has been seen.
    pipes = [tmp_path / f"{rank}.json" for rank in range(200)]
    for pipe in pipes:
        os.mkfifo(pipe)
    with on_terminal("report", tmp_path, "-o", tmp_path / "out") as (process, terminal):
        for rank, pipe in enumerate(pipes):
            pipe.write_text(json.dumps(report(rank)))
            select.select([terminal], [], [], 0.1)
        written = read_terminal(terminal)
    assert process.returncode == 0
    assert re.fullmatch(r"(\rcudatrace: merged \d+ of 200 reports)+\r\x1b\[K", written)

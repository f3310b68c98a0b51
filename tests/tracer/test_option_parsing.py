"""CUDATRACE_OPTIONS in a running program. tests/unit/test_options.c has the grammar's corners."""

import harness
import pytest
from harness import build_main, one

LEAK = 'void *block; OK(cudaMalloc(&block, MIB)); puts("done");'


def warnings(run):
    return [line for line in run.text.splitlines() if " option '" in line]


@pytest.mark.parametrize("separator", [" ", ":", " : ", "\n"])
def test_separators_and_quotes(separator):
    options = separator.join(["log='a b:c.txt'", 'json="it\'s.json"', "timing=off"])
    run = build_main(LEAK).trace(options=options)
    assert run.stderr == ""
    assert {path.name for path in run.folder.iterdir()} == {"a b:c.txt", "it's.json"}


def test_without_options_the_report_goes_to_standard_error_and_no_file_is_made():
    run = build_main(LEAK).trace(env={"CUDATRACE_OPTIONS": None})
    assert "1.00 MiB" in run.stderr
    assert list(run.folder.iterdir()) == []


def test_help_lists_options_that_all_exist_and_the_program_runs():
    run = build_main(LEAK).trace(options="help=1")
    listed = [line.split() for line in run.text.splitlines() if line.startswith("  ")]
    forms = {words[0].split("=")[0]: words for words in listed if "=" in words[0]}
    assert {"help", "log", "json", "timing", "signals", "interval", "signal"} <= set(forms)
    defaults = [f"{key}={words[-1][:-1]}" for key, words in forms.items() if "(default" in words]
    assert warnings(build_main(LEAK).trace(options=" ".join(defaults))) == []


@pytest.mark.parametrize(
    ("mistake", "words"),
    [
        ("jsno=x", ["'jsno'", "'json'"]),
        ("timing=al", ["'timing'", "'al'", "'all'"]),
        ("signals=flase", ["'signals'", "'false'"]),
        ("exitcode=256", ["'exitcode'", "0 to 255"]),
        ("interval=soon", ["'interval'", "seconds"]),
        ("log=%z", ["'log'", "%p"]),
        ("blame", ["blame=1"]),
        ("log='open", ["'log'", "quote"]),
        ("\033[2J=1", ["\\x1b[2J"]),
    ],
)
def test_a_mistake_gets_one_line_and_the_program_runs_on(mistake, words):
    run = build_main(LEAK).trace(options=mistake)
    (line,) = warnings(run)
    assert all(word in line for word in words), line
    one(run.report["leaks"])


def test_options_after_a_mistake_still_apply():
    run = build_main(LEAK).trace(options="nonsense=1 log=kept.txt")
    assert len(run.stderr.splitlines()) == 1
    assert "1.00 MiB" in (run.folder / "kept.txt").read_text()


def test_a_program_may_clear_its_environment_or_set_the_options_itself():
    cleared = build_main("clearenv();" + LEAK).trace()
    one(cleared.report["leaks"])
    own = build_main('setenv("CUDATRACE_OPTIONS", "json=own.json", 1);' + LEAK).trace()
    one(harness.read_report(own.folder / "own.json")["leaks"])

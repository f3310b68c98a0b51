"""exitcode, suppressions and on_error."""

import codecs
import re
import signal

import pytest
from feature_parts import notes, program
from harness import ROOT, one

FAULTY = {"STANDIN_KERNELS": "bad=fault"}
WAYS = """
    OK(cudaMalloc(&a, 64));
    if (IS("error")) cudaSetDevice(99);
    if (IS("fault")) { LAUNCH(bad, 0); cudaDeviceSynchronize(); }
    if (IS("stream")) cudaStreamCreate(&first);
    if (!IS("leak")) cudaFree(a);
    printf("buffered output");
    return atoi(argv[2]);
"""


@pytest.mark.parametrize("problem", ["leak", "stream", "error", "fault"])
def test_only_the_gate_changes_the_status_and_only_that_of_a_success(problem):
    made = program(WAYS)
    made.trace(problem, 0, env=FAULTY)
    made.trace(problem, 3, env=FAULTY, options="exitcode=42", status=3)
    gated = made.trace(problem, 0, env=FAULTY, options="exitcode=42", status=42, compare=False)
    assert gated.stdout == "buffered output"


def test_a_clean_run_passes_the_gate():
    assert program(WAYS).trace("none", 0, options="exitcode=42").report["verdict"] == "clean"


@pytest.mark.parametrize(
    ("rule", "status"),
    [
        ("", 42),
        ("blind-spot:table-cap", 42),
        ("leak:hidden-runtime", 42),
        ("blind-spot:hidden-runtime", 0),
        ("blind-spot:program has its own", 0),
    ],
)
def test_a_blind_spot_fails_the_gate_until_it_is_accepted(tmp_path, rule, status):
    (tmp_path / "known").write_text(rule)
    how = {"options": "exitcode=42 suppressions=known", "cwd": tmp_path, "compare": False}
    run = program(WAYS, "stripped").trace("none", 0, status=status, **how)
    one(run.report["notes"], name="hidden-runtime", kind="blind-spot" if status else "accepted")
    assert run.text.endswith("suppressions: blind-spot:hidden-runtime\n") == bool(status)
    assert ("1 blind spot accepted" in run.text) != bool(status)


def test_the_manual_lists_each_blind_spot_by_name():
    source = "".join(path.read_text() for path in ROOT.glob("shim/**/*.c"))
    names = set(re.findall(r'(?:blind_spot_add\(|add_blind_spot\(\s*collector,)\s*"(.*?)"', source))
    listed = re.findall(r"^\| `([a-z-]+)` \|", (ROOT / "docs/ci-gate.md").read_text(), re.M)
    assert names
    assert names <= set(listed)


def test_the_gate_holds_for_an_immediate_exit():
    made = program("OK(cudaMalloc(&a, 64)); _exit(0);")
    assert made.trace(options="exitcode=42", status=42, compare=False).report["leaks"]


def known_problems():
    return program(
        "warm_cache(); warm_cache();\nprobe_device();",
        before="""
        void warm_cache(void) { cudaMalloc(&a, 1000); } // mark leak
        void probe_device(void) { cudaSetDevice(99); }
        """,
    )


def suppressing(tmp_path, contents, status):
    path = tmp_path / "known.supp"
    path.write_bytes(contents if isinstance(contents, bytes) else contents.encode())
    options = f"exitcode=42 suppressions={path}"
    return known_problems().trace(options=options, status=status, compare=False)


RULES = "# known\nleak:warm_cache\n\nerror:probe_device\n"
SAVED_AS = {
    "plain": RULES,
    "crlf": RULES.replace("\n", "\r\n"),
    "cr": RULES.replace("\n", "\r"),
    "bom": codecs.BOM_UTF8 + RULES.partition("\n")[2].encode(),
    "utf-16": RULES.replace("\n", "\r\n").encode("utf-16"),
    "utf-16-be": codecs.BOM_UTF16_BE + RULES.encode("utf-16-be"),
    "latin-1-comment": "# déjà vu\n".encode("latin-1") + RULES.encode(),
    "unended": RULES.strip(),
    "spaces": "  leak : warm_cache\u00a0\t# why\n \t \n\terror:probe_device  ",
    "pasted": "\u200bleak:\u202fwarm_cache\u00a0# why\nerror\u3000:probe_device\u200e",
    "latin-1-space": b"leak:warm_cache\xa0\nerror:\xa0probe_device",
}


@pytest.mark.parametrize("form", SAVED_AS)
def test_suppressed_problems_are_counted_and_pass_the_gate(tmp_path, form):
    run = suppressing(tmp_path, SAVED_AS[form], 0)
    assert run.report["suppressed"] == [
        {"type": "leak", "pattern": "warm_cache", "count": 2, "bytes": 2000},
        {"type": "error", "pattern": "probe_device", "count": 1, "bytes": 0},
    ]
    assert run.report["leaks"] == run.report["errors"] == []
    assert "ignored" not in run.text
    assert "leak:warm_cache" in run.text


@pytest.mark.parametrize(
    ("pattern", "matches"),
    [
        ("warm", True),
        ("^warm_cache$", True),
        ("^cache", False),
        ("warm$", False),
        ("w*m*he$", True),
        ("cache*warm", False),
        ("main", True),
        ("program.c", True),
        ("program.c:{line}", True),
        ("program.c:{first_digit}", False),
        ("cudaMalloc", True),
        ("Warm_cache", False),
    ],
)
def test_patterns(tmp_path, pattern, matches):
    line = known_problems().line("leak")
    rule = pattern.format(line=line, first_digit=line // 10)
    run = suppressing(tmp_path, f"leak:{rule}\nerror:cudaErrorInvalidDevice", 0 if matches else 42)
    assert run.report["suppressed"][0]["count"] == (2 if matches else 0)


def test_a_rule_hides_only_its_own_type(tmp_path):
    report = suppressing(tmp_path, "error:warm_cache\nleak:probe_device", 42).report
    assert report["leaks"] and report["errors"]


def test_a_bad_line_is_named_and_the_others_work(tmp_path):
    run = suppressing(tmp_path, "leek:x\r\n\r\n\x1b[2Jnothing\r\nleak:\r\n" + RULES, 0)
    complaints = [
        line for line in run.text.split("\n") if line.startswith(f"cudatrace: {tmp_path}")
    ]
    assert [line.split(", line ")[1][0] for line in complaints] == ["1", "3", "4"]
    assert "must start with leak: or error:" in complaints[0]
    assert "\x1b" not in run.text


def test_an_invisible_character_inside_a_pattern_is_named(tmp_path):
    run = suppressing(tmp_path, RULES.replace("warm_", "warm\u200b_"), 42)
    assert re.search(r"known.supp, line 2 .* invisible character U\+200B", run.text)


def test_a_file_over_the_limit_is_refused(tmp_path):
    assert "larger than 1 MiB" in suppressing(tmp_path, RULES + "#" * (1 << 20), 42).text


@pytest.mark.parametrize(("path", "reason"), [("absent", "no such file"), (".", "folder")])
def test_a_file_that_cannot_be_read_is_said(path, reason):
    run = known_problems().trace(options=f"suppressions={path}")
    assert run.text.startswith(f"cudatrace: cannot read the suppressions {path}: ")
    assert reason in notes(run.report)


def test_a_fault_can_be_suppressed_by_name(tmp_path):
    (tmp_path / "known").write_text("error:cudaErrorIllegalAddress")
    options = "exitcode=42 suppressions=known"
    report = program(WAYS).trace("fault", 0, env=FAULTY, options=options, cwd=tmp_path).report
    one(report["suppressed"], count=1)


TWO_FAILURES = """
    OK(cudaMalloc(&a, 64));
    OK(cudaFree(a));
    for (volatile int i = 0; i < 3; i++) cudaFree(a); // mark wrong
    fputs("went on\\n", stderr);
"""


def test_on_error_print_speaks_at_the_call_and_once():
    made = program(TWO_FAILURES)
    run = made.trace(options="on_error=print")
    early, _ = run.text.split("went on")
    assert early.count("a call has failed") == 1
    assert f"program.c:{made.line('wrong')}" in early
    assert "Double free" in early
    one(run.report["errors"], count=3)


def test_on_error_abort_stops_at_the_call_and_still_reports():
    run = program(TWO_FAILURES).trace(
        options="on_error=abort", status=-signal.SIGABRT, compare=False
    )
    assert "went on" not in run.text
    one(run.report["errors"], count=1, cause="double-free")


def test_on_error_abort_stops_at_a_fault():
    how = {"env": FAULTY, "options": "on_error=abort", "compare": False}
    run = program(WAYS).trace("fault", 0, status=-signal.SIGABRT, **how)
    assert "cudaErrorIllegalAddress" in run.text.split("cudatrace: ")[1]


def test_on_error_abort_spares_a_suppressed_error(tmp_path):
    (tmp_path / "known").write_text("error:cudaFree")
    run = program(TWO_FAILURES).trace(options="on_error=abort suppressions=known", cwd=tmp_path)
    assert run.text.startswith("went on")

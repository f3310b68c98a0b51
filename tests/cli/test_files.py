"""Files that are damaged, reformatted, or hold odd names."""

import gzip
import json
import re

import pytest
from cli_parts import (
    cudatrace,
    device,
    error,
    kernel,
    leak,
    merged,
    report,
    save,
    save_all,
    with_names,
)

GOOD = report(leaks=[leak()], errors=[error(explanation="naïve 😀 /path")])
TEXT = json.dumps(GOOD, ensure_ascii=False)


def changed(**fields):
    return json.dumps({**GOOD, **fields})


BAD = {
    "empty": ("", "the file is empty"),
    "truncated": (TEXT[:200], "truncated: it ends after 200 bytes"),
    "foreign": ('{"traceEvents": []}', "not a cudatrace report"),
    "list": ("[1, 2]", "not a cudatrace report"),
    "binary": (bytes(range(256)), "not a cudatrace report"),
    "text": ("cudatrace: ./app (pid 1)\n", "a text report"),
    "gzip": (gzip.compress(TEXT.encode()), "compressed with gzip"),
    "utf-16": (TEXT.encode("utf-16"), "in UTF-16"),
    "deep": ('{"a":' + "[" * 100_000, "levels deep"),
    "newer": (changed(version=2, leaks=3), "format version 2 by a newer cudatrace"),
    "two": (f"{TEXT}\n{TEXT}", "more follows the JSON at line 2"),
    "syntax": (TEXT.replace(", ", ",, ", 1), "not valid JSON at line 1, column 31"),
    "type": (changed(leaks=[leak("1")]), "leaks[0].bytes should be a whole number"),
    "index": (changed(leaks=[leak(processes=[5])]), "leaks[0].processes[0] should be an index"),
    "nobody": (changed(process=None), 'either "process" or "processes"'),
}


@pytest.mark.parametrize("name", BAD)
def test_a_bad_file_is_named_with_the_cause(tmp_path, name):
    content, cause = BAD[name]
    bad, good = tmp_path / "bad.json", save(tmp_path / "good.json", GOOD)
    bad.write_bytes(content if isinstance(content, bytes) else content.encode())
    for words in (["report", bad], ["report", tmp_path], ["diff", good, bad], ["html", bad]):
        done = cudatrace(*words, status=2)
        assert done.stdout == ""
        (message,) = done.stderr.splitlines()
        assert message.startswith(f"cudatrace: {bad}: ")
        assert cause in message


def test_a_cut_anywhere_is_called_truncation():
    whole = json.dumps(
        {"a": [True, None, -1.5e30, 'é😀\\"}', {}], "b": False}, ensure_ascii=False
    ).encode()
    whole = whole.replace(b'"b"', b'"\\ud83d\\ude00"')
    for length in range(1, len(whole)):
        done = cudatrace("report", "-", input=whole[:length], encoding=None, status=2)
        assert b"truncated" in done.stderr, whole[:length]


def test_what_is_missing_endless_or_huge_is_refused(tmp_path):
    assert "none.json: No such file" in cudatrace("report", "none.json", status=2).stderr
    assert "holds no .json file" in cudatrace("report", tmp_path, status=2).stderr
    assert "not a cudatrace report" in cudatrace("report", "/dev/zero", status=2).stderr
    with open(tmp_path / "huge", "w") as file:
        file.write("{")
        file.truncate(1 << 30)
    assert "larger than 256 MiB" in cudatrace("report", file.name, status=2).stderr


REFORMATTED = {
    "bom": "\ufeff" + TEXT,
    "crlf": json.dumps(GOOD, indent=2).replace("\n", "\r\n") + "\r\n",
    "sorted": "\n" * 20 + json.dumps(GOOD, indent="\t", sort_keys=True),
    "escaped": json.dumps(GOOD, separators=(",", ":")).replace("/", "\\/"),
    "reals": TEXT.replace("1048576", "1.048576e6").replace('"version": 1', '"version": 1.0'),
    "later fields": changed(added={"by": ["a later release"]}),
}


@pytest.mark.parametrize("name", REFORMATTED)
def test_reformatting_changes_nothing(tmp_path, name):
    (tmp_path / "other.json").write_bytes(REFORMATTED[name].encode())
    assert merged(tmp_path / "other.json") == merged(save(tmp_path / "plain.json", GOOD))


CONTROLS = "\x1b[2J\x07\r\x7f\x9b\u202e"
UNSAFE = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\u202e]")


def test_control_characters_in_a_report_never_reach_the_terminal(tmp_path):
    one, two = (save(tmp_path / f"{n}{CONTROLS}.json", with_names(CONTROLS, n)) for n in (1, 2))
    plain = save(tmp_path / "plain", with_names("plain", 3))
    forms = [[], ["--json"], ["--folded"], ["--folded=leaks"]]
    commands = [["report", *form, source] for form in forms for source in (one, tmp_path)]
    for words in [*commands, ["diff", plain, one], ["diff", two, plain], ["html", tmp_path]]:
        written = cudatrace(*words, status=None, encoding=None).stdout.decode()
        assert "[2J" in written
        assert not UNSAFE.search(written), words
    assert '"\\u001b[2J\\u0007\\u000d\\u007f\\u009b' in cudatrace("report", "--json", one).stdout


@pytest.mark.parametrize("words", [["report"], ["run"], ["report", "--rows"], ["devices"], []])
def test_control_characters_in_an_argument_never_reach_the_terminal(words):
    message = cudatrace(*words, CONTROLS, status=None, encoding=None).stderr.decode()
    assert "\\x1b[2J" in message
    assert not UNSAFE.search(message)


@pytest.mark.parametrize("integer", [-(2**63) + 1, -1, 0, 2**63 - 1])
def test_absurd_figures_crash_nothing(tmp_path, integer):
    one, two = (save(tmp_path / f"{name}.json", with_names(name, integer)) for name in "ab")
    for source in (one, tmp_path):
        assert cudatrace("report", source).stdout.endswith(".\n")
        assert cudatrace("html", source).stdout.endswith("</html>\n")
        assert cudatrace("diff", source, two, status=None).returncode in (0, 1)


LARGEST = 2**63 - 1


def test_totals_stop_at_the_largest_figure(tmp_path):
    leaks = [leak(LARGEST, LARGEST, kind=kind) for kind in ("device", "stream")] * 2
    errors, kernels = [error(count=LARGEST)] * 2, [kernel(gpu_ns=LARGEST)] * 2
    huge = report(leaks=leaks, kept=leaks, errors=errors, kernels=kernels)
    path = save(tmp_path / "huge.json", huge)
    totals = merged(path)["process"]
    for name in ("errors", "leaked_bytes", "leaked_blocks", "leaked_handles", "gpu_ns"):
        assert totals[name] == LARGEST
    kept = f"on purpose: 8.00 EiB in {LARGEST:,} blocks, {LARGEST:,} handles"
    assert kept in cudatrace("report", path).stdout


def test_so_do_the_bytes_of_stacks_that_a_merge_drops(tmp_path):
    ranks = [
        report(n, devices=[device(uuid=f"GPU-{n}", at_peak=[leak(LARGEST)] * 2)]) for n in range(65)
    ]
    assert merged(save_all(tmp_path, ranks))["devices"][-1]["at_peak_omitted_bytes"] == LARGEST

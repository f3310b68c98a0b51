"""The lint that keeps includes running one way."""

import re
import sys

import harness
import pytest

LINT = harness.ROOT / "scripts/check_layers.py"


def lint(files):
    root = harness.new_folder()
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    return harness.run([sys.executable, LINT, root])


@pytest.mark.parametrize(
    ("source", "name", "included", "allowed"),
    [
        ("shim/observers/a.c", "record/b.h", "shim/record/b.h", True),
        ("shim/record/a.c", "observers/b.h", "shim/observers/b.h", False),
        ("shim/record/a.c", "../observers/b.h", "shim/observers/b.h", False),
        ("shim/decoders/a.c", "call/events.h", "shim/call/events.h", True),
        ("shim/decoders/a.c", "observers/b.h", "shim/observers/b.h", False),
        ("cli/load/a.c", "report/b.h", "report/b.h", True),
        ("cli/load/a.c", "support/b.h", "shim/support/b.h", False),
        ("base/a.c", "report/b.h", "report/b.h", False),
    ],
)
def test_an_include(source, name, included, allowed):
    run = lint({source: f'#include "{name}"\n', included: ""})
    assert run.status == (not allowed)
    assert run.stderr.startswith(f"{source}: includes {included}") != allowed


@pytest.mark.parametrize(
    ("source", "text", "complaint"),
    [
        ("shim/novelties/a.c", "", "no layer"),
        ("shim/observers/a.c", "call->frame->integers[0]", "only a decoder"),
        ("shim/call/a.c", "__builtin_ia32_rdtsc()", "outside shim/arch"),
    ],
)
def test_other_breaches(source, text, complaint):
    run = lint({source: text})
    assert run.status == 1
    assert complaint in run.stderr


def test_the_architecture_page_lists_the_layers_in_the_lints_order(monkeypatch):
    monkeypatch.syspath_prepend(LINT.parent)
    from check_layers import SHIM

    page = (harness.ROOT / "docs/architecture.md").read_text()
    assert re.findall(r"^\| `shim/(\w+)", page, re.M) == SHIM[::-1]

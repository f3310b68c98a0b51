"""docs/headers.md and docs/validation.md are complete, and their examples work."""

import re
import sys
from pathlib import Path

import harness
import pytest
from header_facts import (
    HEADERS,
    NVCC,
    NVCC_WARNINGS,
    REAL_LIBRARIES,
    WARNINGS,
    names_missing_from,
    public_names,
)

HEADERS_PAGE = (harness.ROOT / "docs/headers.md").read_text()
VALIDATION_PAGE = (harness.ROOT / "docs/validation.md").read_text()
HOW = {
    "c": ("example.c", ("-std=c11", *WARNINGS)),
    "cpp": ("example.cpp", ("-std=c++11", *WARNINGS)),
    "cuda": ("example.cu", NVCC_WARNINGS),
}


def examples(page):
    return re.findall(r"^```(c|cpp|cuda)\n(.*?)^```", page, re.MULTILINE | re.DOTALL)


@pytest.mark.parametrize(
    ("language", "text"), examples(HEADERS_PAGE), ids=lambda text: f"{len(text)}"
)
def test_an_example_compiles_and_runs_clean(language, text):
    name, flags = HOW[language]
    if "cublas" in text:  # which needs a GPU to run
        harness.build(text, "shared", (*flags, REAL_LIBRARIES / "libcublas.so"), name)
        return
    program = harness.build(text, "static", flags, name)
    assert program.trace(compare=False).report["verdict"] == "clean"
    assert program.run().status == 0


def test_the_page_lists_every_header_and_name():
    assert len(examples(HEADERS_PAGE)) >= 5
    assert [name for name in HEADERS if f"`{name}`" not in HEADERS_PAGE] == []
    assert names_missing_from(HEADERS_PAGE) == set()
    mentioned = set(re.findall(r"\bcudatrace(?:_|::)\w+", HEADERS_PAGE))
    assert mentioned - public_names() == set()


def test_every_name_has_a_test():
    here = Path(__file__).parent
    files = [*here.glob("*.py"), *here.glob("programs/*")]
    files.append(harness.ROOT / "kernels/workloads/device_limits.cu")  # what needs a kernel to run
    text = "".join(path.read_text() for path in files)
    assert names_missing_from(text) == set()


def test_the_validation_page_lists_every_program():
    names = {path.stem for path in harness.ROOT.glob("kernels/[ws]*/*") if path.suffix != ".cuh"}
    assert {name for name in names if f"`{name}`" not in VALIDATION_PAGE} <= {"__pycache__"}


def test_the_validation_pages_example_passes(tmp_path):
    ((_, text),) = examples(VALIDATION_PAGE)
    (tmp_path / "mine.cu").write_text(text)
    command = [sys.executable, "-m", "kernels.checker", harness.SHIM, tmp_path / "mine.cu"]
    command += ["--nvcc", NVCC, "--standin", harness.STANDIN, "--build", "static"]
    result = harness.run(command, cwd=harness.ROOT)
    assert result.status == 0 and "1 passed" in result.stdout, result

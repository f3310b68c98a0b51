"""Runs each case of programs/, built as C11 and as C++."""

import re
from pathlib import Path

import harness
import pytest
from header_facts import REAL_LIBRARIES, WARNINGS

PROGRAMS = Path(__file__).parent / "programs"
REAL = (f"-L{REAL_LIBRARIES}", f"-Wl,-rpath,{REAL_LIBRARIES}")
EXTRA_FLAGS = {
    # By path, since the stand-in has a cuBLAS too.
    "libraries.c": (
        *REAL,
        *(f"{REAL_LIBRARIES}/lib{name}.so" for name in ("cublas", "cusparse")),
        "-lcusolver",
        "-lcurand",
        "-lnvrtc",
    ),
    "no_driver.c": (str(REAL_LIBRARIES / "libcudart_static.a"), "-lrt"),
}
CASES = [
    pytest.param(source, language, name, id=f"{source.stem}-{name}-{language}")
    for source in sorted(PROGRAMS.glob("*.c*"))
    for name in re.findall(r"^CASE(?:_WITH)?\(\s*(\w+)", source.read_text(), re.MULTILINE)
    for language in (("c", "c++") if source.suffix == ".c" else ("c++",))
]


def build(source, language, sanitizer="undefined"):
    flags = (*WARNINGS, "-O2", f"-fsanitize={sanitizer}", "-fno-sanitize-recover=all")
    flags += EXTRA_FLAGS.get(source.name, ())
    kind = "none" if source.name in EXTRA_FLAGS else "shared"
    if language == "c":
        return harness.build(source, kind, ("-std=c11", *flags))
    return harness.build(f'#include "{source}"\n', kind, ("-std=c++14", *flags), "as_cxx.cpp")


def without_a_driver():
    """The loader stops at the first file of that name, so this also holds on a GPU machine."""
    folder = harness.new_folder()
    (folder / "libcuda.so.1").touch()
    return {"LD_LIBRARY_PATH": folder}


@pytest.mark.parametrize(("source", "language", "name"), CASES)
def test_case(source, language, name):
    program = build(source, language)
    if name.startswith("traced_"):
        result = program.trace(name, compare=False)
    else:
        result = program.run(name, env=without_a_driver() if source.name in EXTRA_FLAGS else None)
    assert (result.status, result.stdout) == (0, "held\n"), result.stderr


def test_the_attribute_cache_has_no_race():
    program = build(PROGRAMS / "attributes.c", "c", sanitizer="thread")
    # ThreadSanitizer cannot start in a widely randomised address space.
    result = harness.run(["setarch", "-R", *program.command("threads_fill_the_cache_together")])
    assert (result.status, result.stdout, result.stderr) == (0, "held\n", "")

"""Building and installing the Python package, and what any such installation must do."""

import os
import re
import sys
from pathlib import Path

import harness
import installed
from harness import DEPS, ROOT, TOOLKIT
from installed import VERSION, succeed

TOOLS = Path(sys.executable).parent
REUSED = {"DEPS": DEPS, "TOOLKIT": TOOLKIT}
# What an installer needs to reach this machine's mirrors.
ONLINE = {
    name: value
    for name, value in os.environ.items()
    if re.match(r"HOME$|XDG_|PIP_|UV_|CONDA|MAMBA|SSL_|.*_CA_BUNDLE$|.*_PROXY$", name.upper())
}
SUITE = """\
import ctypes, standin

def test_tidy():
    cuda, block = standin.load(), ctypes.c_void_p()
    cuda.cudaMalloc(ctypes.byref(block), 123)
    cuda.cudaFree(block)

def test_leak():
    standin.load().cudaMalloc(ctypes.byref(ctypes.c_void_p()), 123)
"""


def build(kind, folder, **variables):
    command = [sys.executable, "-m", "build", "--no-isolation", f"--{kind}", f"--outdir={folder}"]
    succeed(*command, cwd=ROOT, env={**REUSED, **variables})
    (package,) = folder.iterdir()
    return package


def install(prefix, *what, python=sys.executable, env=None):
    succeed(python, "-m", "venv", prefix)
    succeed(prefix / "bin/python", "-m", "pip", "install", *what, cwd=prefix, env=env)
    return prefix


def audited_tag(wheel):
    said = " ".join(succeed(TOOLS / "auditwheel", "show", wheel).stdout.split())
    return re.search(r'consistent with the following platform tag: "(\w+)"', said)[1]


def check_commands(prefix, env=None):
    installed.check_command(prefix)
    installed.check_command(prefix, "-m", "cudatrace", name="python", env=env)
    assert succeed(prefix / "bin/cudatrace", "--version").stdout == f"cudatrace {VERSION}\n"


def check_plugin(prefix):
    folder = harness.new_folder()
    (folder / "test_mine.py").write_text(SUITE)
    pytest = [prefix / "bin/python", "-m", "pytest"]
    assert " 2 passed in " in harness.run(pytest, cwd=folder).stdout
    run = harness.run([*pytest, "--cudatrace"], cwd=folder)
    assert run.status == 1, run.stdout + run.stderr
    assert re.findall(r"^(?:FAILED|ERROR) (\S+)", run.stdout, re.M) == ["test_mine.py::test_leak"]
    assert "test_mine.py:9" in run.stdout

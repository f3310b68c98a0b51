"""A PATH like that of a Fedora machine without root: no apt, no conda, and a plainer GCC."""

import shutil
import sys
from pathlib import Path

from installed import succeed

TOOLS = """
    ar as ld objcopy objdump strip make
    bash sh cat chmod dirname env find flock grep gzip id install ln mkdir mktemp nproc realpath
    rm sed sha256sum tar touch uname
"""


def _link_all_but(source, folder, *left_out):
    folder.mkdir(parents=True)
    for path in source.iterdir():
        if path.name not in left_out:
            (folder / path.name).symlink_to(path)


def _gcc_without_libbacktrace(folder):
    """GCC finds its own files relative to its driver, so a copy of that sees only these."""
    driver = Path(shutil.which("gcc")).resolve()
    own = Path(succeed("gcc", "-print-file-name=include").stdout.strip()).resolve().parent
    moved = folder / own.relative_to(driver.parents[1])
    _link_all_but(own, moved, "libbacktrace.a", "include")
    _link_all_but(own / "include", moved / "include", "backtrace.h")
    (folder / "libexec").symlink_to(driver.parents[1] / "libexec")
    (folder / "bin").mkdir()
    return shutil.copy(driver, folder / "bin/gcc")


def make_path(folder, *more_tools):
    path = folder / "bin"
    path.mkdir(parents=True)
    for tool in [*TOOLS.split(), *more_tools]:
        (path / tool).symlink_to(shutil.which(tool))
    (path / "python3").symlink_to(Path(sys.executable).resolve())
    gcc = _gcc_without_libbacktrace(folder / "gcc")
    (path / "cc").write_text(f'#!/bin/sh\n[ "$1" = -print-multiarch ] || exec {gcc} "$@"\n')
    (path / "cc").chmod(0o755)
    assert succeed(path / "cc", "-print-file-name=libbacktrace.a").stdout == "libbacktrace.a\n"
    return path

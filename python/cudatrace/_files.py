"""The files that the wheel installs, laid out below the package as they are below a prefix."""

from pathlib import Path

_PACKAGE = Path(__file__).resolve().parent


def library_path() -> Path:
    """The tracer, for LD_PRELOAD."""
    return _PACKAGE / "lib" / "libcudatrace.so"


def command_path() -> Path:
    """The `cudatrace` command."""
    return _PACKAGE / "bin" / "cudatrace"


def include_path() -> Path:
    """The folder to give a compiler with -I, for `#include <cudatrace/...>`."""
    return _PACKAGE / "include"

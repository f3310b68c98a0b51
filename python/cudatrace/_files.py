"""The files that the wheel installs outside this package, under the environment's prefix."""

import os
import sys
from pathlib import Path

_LIBRARY = "libexec/cudatrace/libcudatrace.so"


def _prefix() -> Path:
    site = Path(os.path.abspath(__file__)).parent.parent
    candidates = (
        site,  # pip install --target
        site.parent.parent.parent,  # PREFIX/lib/python3.N/site-packages
    )
    # An editable installation leaves the package in its checkout.
    return next((path for path in candidates if (path / _LIBRARY).is_file()), Path(sys.prefix))


def library_path() -> Path:
    """The tracer, for LD_PRELOAD."""
    return _prefix() / _LIBRARY


def command_path() -> Path:
    """The `cudatrace` command."""
    return _prefix() / "bin" / "cudatrace"

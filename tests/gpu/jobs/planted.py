"""With the argument "leak", a job leaks at the line that it marks."""

import ctypes
import re
import sys
from pathlib import Path

LEAKS = "leak" in sys.argv[1:]
SIZE = 3 << 20


def loaded(name):
    """The copy of a library that the framework has loaded."""
    return ctypes.CDLL(re.search(rf"/\S*/lib{name}\.so\S*", Path("/proc/self/maps").read_text())[0])


def output():
    return ctypes.byref(ctypes.c_void_p())

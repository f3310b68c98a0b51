"""Who owns a package's memory under `pytest --cudatrace`, on Pythons read and unread."""

import sysconfig

import pytest
from harness import python_of
from test_plugin import Project, last_line

# Python keeps its version in a buffer, and the tracer reads that at the first CUDA call.
FROM_THE_FUTURE = """
    import ctypes
    ctypes.pythonapi.Py_GetVersion.restype = ctypes.c_void_p
    ctypes.memmove(ctypes.pythonapi.Py_GetVersion(), b"3.99", 4)
"""
CORRECT = """
    import standin, vendor
    def test_correct():
        vendor.compute(standin.load())
"""


def run_suite(python, at_start=""):
    """That Python borrows this one's pytest."""
    start = f"""
        import sys
        sys.path.append({sysconfig.get_path("purelib")!r})
        import pytest
        sys.exit(pytest.console_main())
    """
    files = {
        "test_a.py": CORRECT,
        "start.py": start,
        "env/site-packages/sitecustomize.py": at_start,
    }
    return Project(files).run(python, "start.py", "--cudatrace")


def test_a_python_that_cannot_be_read_is_named_and_fails_no_test():
    run = run_suite(python_of(), FROM_THE_FUTURE)
    assert (run.status, last_line(run)) == (1, "1 passed"), run.stdout + run.stderr
    assert "Python 3.99" in run.stdout and "blind-spot:python-version" in run.stdout


@pytest.mark.long
@pytest.mark.parametrize("version", ["3.13t", "3.14t", "3.15"])
def test_the_newest_pythons_leave_a_package_its_memory(version):
    run = run_suite(python_of(version))
    assert (run.status, last_line(run)) == (0, "1 passed"), run.stdout + run.stderr

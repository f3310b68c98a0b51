"""Tests that stop early, and sessions that do, end as they would without `--cudatrace`."""

import pytest
from test_plugin import LEAKING, PYTEST, Project, last_line

RAISING_FIXTURE = """
    import pytest
    @pytest.fixture(scope="session", autouse=True)
    def server():
        yield
        raise OSError("the server would not stop")
    def pytest_runtest_makereport(item):
        item.funcargs.get("benchmark")  # as pytest-benchmark does
"""
FAILING = """
    def test_fails():
        assert 1 == 2, "its own failure"
"""


@pytest.mark.parametrize(
    ("first", "words"), [(FAILING, "its own failure"), (LEAKING, "the test leaked")], ids=["a", "b"]
)
def test_the_first_failure_is_shown_though_a_wide_fixture_then_raises(first, words):
    files = {"test_a.py": first, "test_b.py": "def test_next(): pass"}
    run = Project(files | {"conftest.py": RAISING_FIXTURE}).run(*PYTEST, "--cudatrace", "-x")
    assert (run.status, run.stderr, last_line(run)) == (1, "", "1 failed, 1 error"), run.stdout
    assert words in run.stdout and "the server would not stop" in run.stdout


def test_a_failure_outlives_a_worker_that_crashes_in_the_teardown():
    crashing = """
        import os, pytest
        @pytest.fixture(autouse=True)
        def device():
            yield
            os._exit(1)
    """
    project = Project({"test_a.py": FAILING, "conftest.py": crashing})
    run = project.run(*PYTEST, "--cudatrace", "-n", "1", "--max-worker-restart=0")
    assert "AssertionError: its own failure" in run.stdout and "crashed" in run.stdout


# Before pytest 9 there is no such fixture, so this one reports as that does.
SUBTESTS = """
    import contextlib, pytest, types
    if not hasattr(pytest, "Subtests"):
        @pytest.fixture
        def subtests(request):
            @contextlib.contextmanager
            def test():
                def finish():
                    if error:
                        raise error
                error = None
                try:
                    yield
                except BaseException as raised:
                    error = raised
                item, call = request.node, pytest.CallInfo.from_call(finish, "call")
                item.ihook.pytest_runtest_makereport(item=item, call=call)
            return types.SimpleNamespace(test=test)
"""


def test_a_subtest_that_stops_before_its_free_is_no_leak():
    tests = """
        import ctypes, pytest, standin
        @pytest.mark.parametrize("end", [pytest.skip, pytest.fail, print])
        def test_parts(subtests, end):
            with subtests.test():
                standin.load().cudaMalloc(ctypes.byref(ctypes.c_void_p()), 123)
                end("stops")
    """
    run = Project({"test_a.py": tests, "conftest.py": SUBTESTS}).run(*PYTEST, "--cudatrace", "-v")
    assert run.stdout.count("\ncudatrace: the test leaked") == 1, run.stdout
    assert "test_parts[print] FAILED" in run.stdout

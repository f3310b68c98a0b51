"""Makes each test a span of the tracer's, from its setup to its teardown, and judges that."""

from __future__ import annotations

import contextlib
import functools
import gc
import unittest
from collections.abc import Generator
from typing import Any

import pytest
from _pytest import runner

from cudatrace import _span
from cudatrace._pytest_markers import Allowance, allowance_of
from cudatrace._pytest_tensors import claim_users_tensors

Wrapper = Generator[None, Any, None]
MEMORY = (_span.LEAKS, _span.PEAK_BYTES)
MOST_COLLECTIONS = 3  # a finalizer can leave more garbage
UNANSWERED = "cudatrace: the tracer could not check this test. It may be out of host memory."


def _expect_errors_inside(context: type[Any], patches: pytest.MonkeyPatch) -> None:
    """The tracer sees no exception, so it is told where a test awaits one."""
    enter, leave = context.__enter__, context.__exit__

    def entering(self: object) -> object:
        __tracebackhide__ = True
        entered = enter(self)
        _span.suspend(_span.ERRORS)
        return entered

    def leaving(self: object, *exception: object) -> object:
        __tracebackhide__ = True
        _span.resume(_span.ERRORS)
        return leave(self, *exception)

    patches.setattr(context, "__enter__", entering)
    patches.setattr(context, "__exit__", leaving)


def _drop_references(item: pytest.Item) -> None:
    """pytest still holds the fixtures' values, and never lets go of a test class's instance."""
    if not isinstance(item, pytest.Function):
        return
    item.funcargs = {}
    if item.instance is not None and not isinstance(item.instance, unittest.TestCase):
        getattr(item.instance, "__dict__", {}).clear()


def _leaks_too_much(allowed: Allowance) -> bool:
    if not allowed.leaks:
        return _span.count(_span.LEAKS) > 0
    most = allowed.leaked_bytes
    return most is not None and _span.count(_span.LEAKED_BYTES) > most


def _leaks_without_garbage(item: pytest.Item, allowed: Allowance) -> bool:
    """A collection is slow beside a framework, so only a suspect gets one."""
    if not allowed.leaks or allowed.leaked_bytes is not None:
        claim_users_tensors()
    for _ in range(MOST_COLLECTIONS):
        if not _leaks_too_much(allowed):
            return False
        _drop_references(item)
        gc.collect()
    return _leaks_too_much(allowed)


def _judge(item: pytest.Item, allowed: Allowance) -> str:
    """The text of the test's failure, or an empty one."""
    charges, details = [], []
    leaks = _leaks_without_garbage(item, allowed)
    if _span.count(_span.RACES):
        charges.append("has a race")
        details.append(_span.describe(_span.RACES))
    if not allowed.errors and _span.count(_span.ERRORS):
        charges.append("ignored a CUDA error")
        details.append(_span.describe(_span.ERRORS))
    if leaks:
        most = allowed.leaked_bytes
        charges.append("leaked" if most is None else f"leaked more than its {most:,} bytes")
        details.append(_span.describe(_span.LEAKS))
    limit = allowed.peak_bytes
    if limit is not None and (peak := _span.count(_span.PEAK_BYTES)) > limit:
        charges.append("passed its limit of GPU memory")
        rise = _span.describe(_span.PEAK_BYTES)
        details.append(f"Device memory rose by {rise}: {peak:,} bytes, with a limit of {limit:,}.")
    return (
        "\n\n".join([f"cudatrace: the test {' and '.join(charges)}", *details]) if charges else ""
    )


def _fail(item: pytest.Item, report: pytest.TestReport, text: str) -> None:
    report.outcome = "skipped" if hasattr(report, "wasxfail") else "failed"
    try:
        pytest.fail(text, pytrace=False)
    except pytest.fail.Exception:  # only an exception's text gets into pytest's short summary
        report.longrepr = item.repr_failure(pytest.ExceptionInfo.from_current())


def _add_evidence(report: pytest.TestReport) -> None:
    with contextlib.suppress(_span.UnansweredError):
        for topic in filter(_span.count, (_span.RACES, _span.ERRORS)):
            report.sections.append(("cudatrace", _span.describe(topic)))


def _tear_down_the_rest(item: pytest.Item) -> None:
    """pytest does so in the last test's teardown, but only if it knew by then that it would stop.
    Left to the session's end, a fixture that raises would crash it."""
    fixtures = item.session._setupstate
    call = pytest.CallInfo.from_call(lambda: fixtures.teardown_exact(None), "teardown")
    if call.excinfo:
        if hasattr(item, "_initrequest"):  # plugins read the funcargs, which pytest has dropped
            item._initrequest()
        report = item.ihook.pytest_runtest_makereport(item=item, call=call)
        item.ihook.pytest_runtest_logreport(report=report)


class Checks:
    def __init__(self, config: pytest.Config) -> None:
        self.allowed = Allowance()
        self.call: pytest.TestReport | None = None
        self.call_was_logged = False
        self.stopped_early = False  # the test or one of its subtests
        self.held: dict[str | None, pytest.TestReport] | None = None  # by phase, in our protocol
        self.blind_spots = 0
        patches = pytest.MonkeyPatch()
        config.add_cleanup(patches.undo)
        for context in (pytest.raises(Exception), unittest.TestCase().assertRaises(Exception)):
            _expect_errors_inside(type(context), patches)
        if hasattr(pytest, "RaisesGroup"):  # from pytest 8.4 on
            _expect_errors_inside(pytest.RaisesGroup, patches)

    def pytest_runtest_protocol(self, item: pytest.Item, nextitem: pytest.Item | None) -> object:
        """Holds the reports back until the teardown, so that a test fails instead of passing with
        an error. A plugin that runs a test in its own way, to repeat or fork it, comes first."""
        hooks = item.config.hook.pytest_runtest_protocol.get_hookimpls()
        arguments = {"item": item, "nextitem": nextitem}
        for hook in reversed(hooks[: [hook.plugin for hook in hooks].index(self)]):
            if hook.plugin is runner:
                break
            if (done := hook.function(*(arguments[name] for name in hook.argnames))) is not None:
                return done
        item.ihook.pytest_runtest_logstart(nodeid=item.nodeid, location=item.location)
        self.held = {}
        runner.runtestprotocol(item, log=False, nextitem=nextitem)
        self._log_held(item)
        self.held = None
        if item.session.shouldfail or item.session.shouldstop:
            _tear_down_the_rest(item)
        item.ihook.pytest_runtest_logfinish(nodeid=item.nodeid, location=item.location)
        return True

    def _log_held(self, item: pytest.Item) -> None:
        for phase in ("setup", "call", "teardown"):
            if self.held and phase in self.held:
                item.ihook.pytest_runtest_logreport(report=self.held.pop(phase))

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_teardown(self, item: pytest.Item) -> Wrapper:
        """A failure is final, and must not be lost if the teardown crashes the process."""
        if self.held and any(report.failed for report in self.held.values()):
            self._log_held(item)
        yield

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_setup(self, item: pytest.Item) -> None:
        self.call, self.call_was_logged, self.stopped_early = None, False, False
        self.allowed = allowance_of(item)
        if self.allowed.peak_bytes is not None:
            gc.collect()  # or freeing earlier tests' garbage would hide as much of this one's rise
        _span.begin()

    @pytest.hookimpl(hookwrapper=True)
    def pytest_fixture_setup(self, request: pytest.FixtureRequest) -> Wrapper:
        """A wider fixture is set up and torn down within some test, whose memory that is not."""
        if request.scope == "function":
            yield
            return
        # Finalizers run in reverse, so these two enclose the fixture's own.
        request.addfinalizer(functools.partial(_span.resume, *MEMORY))
        _span.suspend(*MEMORY)
        yield
        _span.resume(*MEMORY)
        request.addfinalizer(functools.partial(_span.suspend, *MEMORY))

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_makereport(self, item: pytest.Item) -> Wrapper:
        outcome = yield
        report = outcome.get_result() if outcome.excinfo is None else None
        if report and self.held is not None:
            self.held[report.when] = report  # the test's own comes after its subtests'
        if report and report.when == "call":
            self.call, self.call_was_logged = report, False
            self.stopped_early |= not report.passed
            if report.failed:
                _add_evidence(report)
        elif report and report.when == "teardown" and self.call:
            try:
                self._conclude(item, self.call, report)
            except _span.UnansweredError:
                if report.passed:
                    _fail(item, report, UNANSWERED)
            self.call = None

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        self.call_was_logged |= report is self.call

    def _conclude(
        self, item: pytest.Item, call: pytest.TestReport, teardown: pytest.TestReport
    ) -> None:
        # A test that stopped early had no chance to clean up, and its traceback holds its objects.
        if not self.stopped_early and teardown.passed and (failure := _judge(item, self.allowed)):
            _fail(item, teardown if self.call_was_logged else call, failure)

        # This attribute travels with the report from a worker of xdist to the summary.
        known, self.blind_spots = self.blind_spots, _span.count(_span.BLIND_SPOTS)
        is_news = self.blind_spots not in (0, known)
        vars(teardown).update(
            cudatrace_blind_spots=_span.describe(_span.BLIND_SPOTS) if is_news else "",
        )

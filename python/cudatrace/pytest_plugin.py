"""`pytest --cudatrace`. Every run of pytest loads this file, so the rest waits for the flag."""

from __future__ import annotations

import pytest

MARKERS = (
    "limit_gpu_memory(size): with --cudatrace, fail if device memory rises by more than this",
    "allow_gpu_leak(up_to=None, reason=''): with --cudatrace, let the test leak",
    "allow_cuda_errors(reason=''): with --cudatrace, let the test's CUDA calls fail",
)


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.getgroup("cudatrace").addoption(
        "--cudatrace",
        action="store_true",
        help="fail a test that leaks GPU memory or objects, or ignores a CUDA error",
    )


@pytest.hookimpl(tryfirst=True)
def pytest_load_initial_conftests(early_config: pytest.Config) -> None:
    """Starts again before any conftest.py has run, since one may import much, or use CUDA."""
    if getattr(early_config.known_args_namespace, "cudatrace", False):
        from cudatrace import _pytest_start

        _pytest_start.restart_if_needed(early_config)


@pytest.hookimpl(tryfirst=True)
def pytest_cmdline_main(config: pytest.Config) -> int | None:
    """For pytest.main(), and for a conftest.py that loads this plugin or sets its option."""
    if not config.getoption("cudatrace"):
        return None
    from cudatrace import _pytest_start

    _pytest_start.restart_if_needed(config)
    return _pytest_start.run_child_if_needed(config)


def pytest_configure(config: pytest.Config) -> None:
    for marker in MARKERS:
        config.addinivalue_line("markers", marker)
    if config.getoption("cudatrace"):
        from cudatrace import _pytest_checks, _pytest_start, _pytest_summary

        _pytest_start.require_tracer()
        config.pluginmanager.register(_pytest_checks.Checks(config), "cudatrace-checks")
        config.pluginmanager.register(_pytest_summary.Summary(), "cudatrace-summary")

import pytest

pytest.register_assert_rewrite("harness")

# Imported here, before parallel workers start, so that they share its scratch folder.
import harness  # noqa: E402


@pytest.fixture(scope="session", autouse=True)
def default_signals():
    """A fixture, so that parallel workers are started first, and stay shielded by `nohup`."""
    harness.give_children_default_signals()


@pytest.fixture(params=harness.BUILDS)
def any_build(request):
    return request.param


@pytest.fixture(params=harness.BUILDS_WITH_LINES)
def build_with_lines(request):
    return request.param

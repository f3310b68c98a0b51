import pytest

pytest.register_assert_rewrite("harness")

# Imported here, before parallel workers start, so that they share its scratch folder.
import harness  # noqa: E402


@pytest.fixture(params=harness.BUILDS)
def any_build(request):
    return request.param


@pytest.fixture(params=harness.BUILDS_WITH_LINES)
def build_with_lines(request):
    return request.param

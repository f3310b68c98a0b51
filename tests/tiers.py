"""`make test` leaves out the cases marked `long`, and `make test-long` runs all."""

import pytest


def long_except(quick, values):
    """Parameters of which only `quick` runs in `make test`."""
    assert quick in values
    return [
        value if value == quick else pytest.param(value, marks=pytest.mark.long) for value in values
    ]

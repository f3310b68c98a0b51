"""What the test targets would fetch on a machine that has nothing yet."""

import re

import harness
import pytest

WHERE_NOT_INSTALLED = {"uthash", "libiberty", "jansson", "libbacktrace", "cmocka"}
QUICK = {"python", "cuda12", "promtool", f"python{harness.USUAL_PYTHON}"}
OTHER_PYTHONS = {f"python3.{minor}" for minor in range(9, 16)} - QUICK
HEAVY = {"torch-2.2.2", "torch-2.16.0", "chromium", "nsys", "openmpi", "portable", *OTHER_PYTHONS}
HEAVY |= {"python3.13t", "python3.14t", "iproute2", "aarch64", "cuda-aarch64", "portable-aarch64"}


@pytest.mark.parametrize(
    ("goal", "expected"),
    [
        ("test", QUICK),
        pytest.param("test-long", QUICK | HEAVY, marks=pytest.mark.long),
        ("test TESTS=tests/docs", {"python"}),
        ("test-long TESTS=tests/real/test_nsight_systems.py", {"python", "cuda12", "nsys"}),
        ("test TESTS=tests/torch", {"python", f"python{harness.USUAL_PYTHON}"}),
    ],
    ids=["quick", "long", "one folder", "one file", "python programs"],
)
def test_a_target_fetches_only_what_its_cases_need(goal, expected, tmp_path):
    places = [f"DEPS={tmp_path}/deps", f"BUILD={tmp_path}/build", f"TOOLKIT={harness.TOOLKIT}"]
    run = harness.run(["make", "--dry-run", *goal.split(), *places], cwd=harness.ROOT)
    assert run.status == 0, run.stderr
    fetched = set(re.findall(r"^scripts/setup.sh (\S+)", run.stdout, re.MULTILINE))
    assert fetched - WHERE_NOT_INSTALLED == expected

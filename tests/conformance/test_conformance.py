"""The stand-in must answer as a real GPU did, and the tracer must change none of the answers."""

from pathlib import Path

import harness
import pytest

HERE = Path(__file__).parent
KERNELS = {"STANDIN_KERNELS": "slow=400ms,faulty=fault", "STANDIN_FROZEN_TIME": 1}


@pytest.fixture(scope="module")
def recorded():
    return (HERE / "answers.txt").read_text().splitlines()


def test_the_standin_answers_as_a_real_gpu_did(recorded):
    run = harness.build(HERE / "conformance.cu").run(env=KERNELS)
    assert run.stdout.splitlines() == recorded


def test_tracing_changes_no_answer(recorded):
    run = harness.build(HERE / "conformance.cu").trace(env=KERNELS, compare=False)
    assert run.stdout.splitlines() == recorded


def test_a_marker_after_every_launch_changes_only_which_work_overlaps(recorded):
    made = harness.build(HERE / "conformance.cu")
    run = made.trace(env=KERNELS, options="timing=all blame=1", compare=False)
    end = recorded.index("[shared_queues]")
    assert run.stdout.splitlines()[:end] == recorded[:end]

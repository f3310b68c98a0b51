"""The real torchrun and ProcessGroupNCCL, on the stand-in for NCCL."""

import harness
import pytest
from harness import COMMAND, ROOT, new_folder, one
from test_real_torch import setting

pytestmark = pytest.mark.long


def with_meeting():
    """The torchrun of 2.2.2 crashes on Python 3.12, traced or not."""
    return setting("2.16.0") | {"STANDIN_NCCL_FOLDER": new_folder()}


@pytest.mark.parametrize("check", ["hang-sigint", "hang-sigterm", "hang-time-out"])
def test_the_checks_of_a_hanging_job_that_are_meant_for_a_gpu(check):
    command = [harness.python_of(), ROOT / "tests/gpu/frameworks.py", COMMAND, check]
    done = harness.run(command, with_meeting())
    assert done.stdout.endswith("1 passed, 0 failed\n"), done.stdout + done.stderr


TRAINING = """
    import os, sys, torch, torch.distributed as distributed
    torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))
    distributed.init_process_group("nccl")
    # The stand-in moves no data, so the ranks cannot compare their parameters.
    model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(8, 8).cuda(), init_sync=False)
    for step in range(12):
        if step == 9 and os.environ["RANK"] == sys.argv[1]:
            raise ValueError("a bad batch")
        model(torch.ones(4, 8, device="cuda")).sum().backward()  # mark step
        torch.cuda.synchronize()
    distributed.destroy_process_group()
"""


def train(failing_rank):
    torchrun = ["-m", "torch.distributed.run", "--standalone", "--nproc-per-node=2"]
    job = [harness.python_of(), *torchrun, harness.script(TRAINING).path, failing_rank]
    done = harness.run([COMMAND, "run", "--json=job.json", "--", *job], with_meeting())
    return done, harness.read_report(done.folder / "job.json")


def test_a_correct_job_with_distributed_data_parallel_is_clean():
    done, report = train("none")
    assert (done.status, report["verdict"], report["stalls"]) == (0, "clean", []), done.stderr
    first, second = (row["collectives"] for row in report["communicators"])
    assert first == second >= 12


def test_the_rank_that_raised_an_exception_is_named():
    done, report = train(1)
    stall = one([one(report["stalls"])], cause="died", rank=1)
    assert "ncclCommAbort" not in [party["call"] for party in stall["related"]]
    called = one(stall["related"], role="called", line=harness.script(TRAINING).line("step"))
    assert called["site"]["function"] == "backward pass of <module>"
    assert "rank 1 exited with status 1" in done.stderr

"""When its driver ends, Ray 2.61 can send a worker SIGKILL before that has begun its report."""

import harness
import pytest
from harness import build_main, one, read_report


@pytest.mark.parametrize("title", ["ray::Worker.step", "worker"])
def test_a_worker_that_is_killed_with_the_driver_is_a_blind_spot_with_rays_cure(title):
    worker = build_main("OK(cudaFree(0)); raise(SIGKILL);", before="#include <signal.h>")
    job = f"(exec -a {title} {worker.path}); true"
    done = harness.run([harness.COMMAND, "run", "--json=job.json", "bash", "-c", job])
    report = read_report(done.folder / "job.json")
    text = one(report["notes"], name="no-report")["text"]
    assert (report["verdict"], text.split()[0]) == ("incomplete", title)
    assert ("ray.kill" in text) == (title != "worker")

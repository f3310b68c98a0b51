import os
import subprocess

import harness
from harness import MIB, one


def test_the_simulated_demo_says_so_and_finds_the_three_mistakes():
    make = ["make", "-s", "-C", harness.ROOT, "demo-simulated"]
    build = os.path.relpath(harness.BUILD, harness.ROOT)
    run = subprocess.run([*make, f"BUILD={build}"], capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
    assert "SIMULATED GPU" in run.stdout
    assert "on Simulated GPU 0" in run.stderr

    report = harness.read_report(harness.BUILD / "demo" / "report.json")
    one(report["errors"], call="cudaSetDevice", function="choose_device()")
    one(report["errors"], call="cudaFree", cause="double-free")
    one(report["leaks"], bytes=7 * MIB, count=7, function="sweep(float*)")

"""The host time that the tracer adds to a collective and its launch, on the stand-in."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

COUNT, TURNS, PROCESSES = 20_000, 10, 5
OPTIONS = {"bare": None, "traced": "", "stall=60": "stall=60"}


def best_ns(command: list[str], build: Path, options: str | None, report: Path) -> float:
    env = os.environ | {"LD_LIBRARY_PATH": str(build / "standin")}
    if options is not None:
        env["LD_PRELOAD"] = str(build / "libcudatrace.so")
        env["CUDATRACE_OPTIONS"] = f"json={report} log=/dev/null {options}"
    report.unlink(missing_ok=True)
    done = subprocess.run([*command, str(COUNT)], env=env, capture_output=True, check=True)
    if options is not None:
        (communicator,) = json.loads(report.read_text())["communicators"]
        if communicator["collectives"] != COUNT * TURNS:
            sys.exit(f"the tracer counted {communicator['collectives']} collectives")
    return min(map(float, done.stdout.split()))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="the folder with the tracer and the stand-in")
    build = parser.parse_args().build.resolve()
    script = Path(__file__).with_name("workloads") / "all_reduce.py"
    callers = {"C": [str(build / "bench/collectives")], "Python": [sys.executable, str(script)]}
    print(f"Best turn of {PROCESSES} processes, in ns for each ncclAllReduce.")
    print(f"{'from':8}" + "".join(f"{name:>10}" for name in OPTIONS))
    with tempfile.TemporaryDirectory(prefix="cudatrace-bench-") as folder:
        report = Path(folder, "report.json")
        for caller, command in callers.items():
            rounds = [
                [best_ns(command, build, options, report) for options in OPTIONS.values()]
                for _ in range(PROCESSES)
            ]
            bare, *others = map(min, zip(*rounds))
            print(f"{caller:8}{bare:10,.0f}" + "".join(f"{ns - bare:+10,.0f}" for ns in others))


if __name__ == "__main__":
    main()

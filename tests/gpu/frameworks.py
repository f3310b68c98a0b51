#!/usr/bin/env python3
"""Checks the tracer against real frameworks and launchers. Needs a GPU, PyTorch, JAX, CuPy, Triton
and Open MPI, so it is not part of `make test`. See docs/frameworks.md.
"""

import argparse
import json
import os
import re
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

JOBS = Path(__file__).resolve().parent / "jobs"
GATE = 42


def run(command, folder, extra):
    # Left to itself, torch.compile picks among reductions by timing them, and they round apart.
    inductor = {"TORCHINDUCTOR_CACHE_DIR": folder / "cache", "TORCHINDUCTOR_DETERMINISTIC": 1}
    env = os.environ | {name: str(value) for name, value in (inductor | extra).items()}
    return subprocess.run(command, env=env, capture_output=True, text=True, timeout=200)


def traced(command, cudatrace, folder, extra):
    path = folder / "report.json"
    flags = [f"--json={path}", f"--exitcode={GATE}"]
    done = run([cudatrace, "run", *flags, "--", *command], folder, extra)
    (folder / "report.txt").write_text(done.stderr)
    assert path.exists(), done.stderr[-2000:]
    return done, json.loads(path.read_text())


def check_clean(cudatrace, folder, script, *arguments, owner="PyTorch", **extra):
    command = [sys.executable, JOBS / script, *arguments]
    (folder / "bare").mkdir()
    if arguments == ("retry",):  # one at a time, since each takes most of the GPU
        bare = run(command, folder / "bare", extra)
        done, report = traced(command, cudatrace, folder, extra)
        assert any(row["retries_succeeded"] for row in report["probes"]), "no retry was seen"
    else:
        with ThreadPoolExecutor() as pool:
            started = pool.submit(run, command, folder / "bare", extra)
            done, report = traced(command, cudatrace, folder, extra)
        bare = started.result()
    assert bare.returncode == 0, bare.stderr[-2000:]
    assert done.stdout == bare.stdout, f"{bare.stdout} became {done.stdout}"
    assert (done.returncode, report["verdict"]) == (0, "clean"), done.stderr[-3000:]
    assert not report["growth"], "growth"
    assert report["kernels"] or report["graphs"], "no kernels"
    peaks = {row["name"]: row["peak_bytes"] for row in report["devices"][0]["holders"]}
    assert peaks.get(owner), f"nothing is attributed to {owner}: {peaks}"
    if reserved := re.search(r"max_memory_reserved=(\d+)", done.stderr):
        assert peaks[owner] == int(reserved[1]), f"{peaks}, but {reserved[0]}"


def check_ranks(cudatrace, folder, launcher, count):
    script = JOBS / "ranks.py"
    done, report = traced([*launcher, script], cudatrace, folder, {})
    assert done.returncode == GATE, done.stderr[-3000:]
    ranks = [process["rank"] for process in report["processes"]]
    assert sorted(rank for rank in ranks if rank is not None) == list(range(count)), ranks
    (leak,) = (row for row in report["leaks"] if row["owner"] == "program")
    assert ([ranks[index] for index in leak["processes"]], leak["bytes"]) == ([1], 3 << 20)
    assert script.read_text().split("\n")[leak["site"]["line"] - 1].endswith("# the leak")
    assert not report["errors"], report["errors"][0]["name"]


def all_checks():
    def clean(*arguments, **how):
        return lambda cudatrace, folder: check_clean(cudatrace, folder, *arguments, **how)

    ways = ("compile", "eager", "graphs", "workers", "profiler", "retry")
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2"]
    mpirun = ["mpirun", "--allow-run-as-root", "--oversubscribe", "-n", "4", sys.executable]
    return {f"torch-{way}": clean("torch_train.py", way) for way in ways} | {
        "torch-expandable": clean(
            "torch_train.py", "eager", PYTORCH_CUDA_ALLOC_CONF="expandable_segments:True"
        ),
        "jax": clean("jax_train.py", owner="XLA", XLA_PYTHON_CLIENT_MEM_FRACTION="0.02"),
        "cupy": clean("cupy_solve.py", owner="CuPy"),
        "triton": clean("triton_add.py"),
        "torchrun": partial(check_ranks, launcher=torchrun, count=2),
        "mpirun": partial(check_ranks, launcher=mpirun, count=4),
    }


def main():
    checks = all_checks()
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cudatrace", type=Path, help="the path of the command")
    parser.add_argument("names", nargs="*", help=f"default: all of {', '.join(checks)}")
    parser.add_argument("--keep", type=Path, help="keep the reports in this new folder")
    options = parser.parse_args()

    def passes(name):
        folder = (options.keep or Path(scratch)).resolve() / name
        folder.mkdir(parents=True)
        try:
            checks[name](options.cudatrace.resolve(), folder)
        except (AssertionError, ValueError, OSError, subprocess.TimeoutExpired) as problem:
            print(f"FAIL {name}: {problem}", flush=True)
            return False
        print(f"ok   {name}", flush=True)
        return True

    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor(len(checks)) as pool:
        results = list(pool.map(passes, options.names or checks))
    print(f"{sum(results)} passed, {results.count(False)} failed")
    return int(not all(results))


if __name__ == "__main__":
    sys.exit(main())

"""The package's functions, with and without the tracer."""

import harness
import pytest
from harness import BUILD, STANDIN, STANDIN_SOURCE, USUAL_PYTHON, one, script
from tiers import long_except

ENV = {"PYTHONPATH": f"{BUILD / 'python'}:{STANDIN_SOURCE}"}
STEERING = """
    import ctypes, cudatrace, standin
    cuda = standin.load()
    def grab(size, allocate=cuda.cudaMalloc):
        block = ctypes.c_void_p()
        assert allocate(ctypes.byref(block), size) == 0
        return block.value
    print(cudatrace.is_traced(), cudatrace.snapshot())
    with cudatrace.range("outer"):
        cuda.cudaFree(grab(5 << 30))
        try:
            with cudatrace.paused(), cudatrace.range("é \\udcff"):
                grab(1)
                raise KeyError
        except KeyError:
            kept = grab(20)
    cudatrace.pause()
    grab(300)
    cudatrace.resume()
    cuda.cudaSetDevice(1)
    grab(4000)
    grab(50000, cuda.cudaMallocHost)
    print(cudatrace.keep(kept), cudatrace.keep(kept + 1), cudatrace.snapshot())
    print(cudatrace.live_bytes(0), cudatrace.live_bytes(), cudatrace.peak_bytes(0))
    print(cudatrace.all_live_bytes(), cudatrace.live_objects())
"""


@pytest.mark.parametrize("version", long_except(USUAL_PYTHON, ["3.9", USUAL_PYTHON, "3.14"]))
def test_it_steers_the_tracer(version):
    log = harness.new_folder() / "events"
    tool = {"NVTX_INJECTION64_PATH": STANDIN / "libnvtx_listener.so", "STANDIN_NVTX_LOG": log}
    run = script(STEERING, version).trace(env=ENV | tool, compare=False)
    assert run.stdout == f"True False\nTrue False True\n20 4020 {5 << 30}\n54020 3\n"
    assert "Live now" in run.stderr
    assert sorted(row["bytes"] for row in run.report["leaks"]) == [4000, 50000]
    one(run.report["kept"], bytes=20)
    events = [line.split("\t") for line in log.read_text().splitlines()]
    ranges = [(kind, text) for _, kind, domain, _, text in events if domain == "default"]
    assert ranges == [("push", "outer"), ("push", "é \\udcff"), ("pop", ""), ("pop", "")]


def test_without_the_tracer_nothing_happens():
    run = script(STEERING).run(env=ENV)
    assert run.stdout == "False False\nFalse False False\nNone None None\nNone None\n"
    assert (run.status, run.stderr) == (0, "")

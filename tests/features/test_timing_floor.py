"""Work that is shorter than the readings' error."""

from feature_parts import program
from harness import one


def test_it_never_reads_as_nothing_and_gets_no_bandwidth():
    made = program("""
        OK(cudaMalloc(&a, 64));
        OK(LAUNCH(after, 0));
        TIMES(4) OK(LAUNCH(step, 0));
        OK(cudaMemsetAsync(a, 0, 64, 0));
        OK(cudaDeviceSynchronize());
    """)
    # The tracer then takes off more than there is.
    env = {"STANDIN_KERNELS": "after=1ms,step=1ns", "STANDIN_BUSY_BIAS_NS": 2000}
    report = made.trace(env=env).report
    one(report["kernels"], name="step", timed=4, gpu_ns=4 * 500)
    one(report["memsets"], timed=1, bytes_per_second=None)

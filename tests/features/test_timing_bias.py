"""A reading is off by the GPU's bias less the tracer's. Only a GPU can show how much that is."""

import pytest
from feature_parts import program
from harness import STANDIN_BIAS_NS, SUBTRACTED_NS, one

LAUNCHES = 10
TIMED_WORK = f"""
    ns_per_clock_reading = getenv("CLOCK_TICKS") != NULL;
    if (IS("busy"))
        OK(LAUNCH(after, 0));
    TIMES({LAUNCHES}) {{
        OK(LAUNCH(step, 0));
        if (IS("idle"))
            pass_ms(10);
    }}
    pass_ms(1000);
    OK(cudaDeviceSynchronize());
"""
each_stream = pytest.mark.parametrize("stream", ["busy", "idle"])


def error_per_launch_ns(stream, kernel_ns, calls="", **settings):
    # On an idle stream a reading holds the launch's host time too, which must all come off.
    env = {"STANDIN_KERNELS": f"after=100ms,step={kernel_ns}ns", **settings}
    env["STANDIN_CALLS"] = "cuLaunchKernel=100us" + calls
    report = program(TIMED_WORK).trace(stream, env=env).report
    return one(report["kernels"], name="step", timed=LAUNCHES)["gpu_ns"] / LAUNCHES - kernel_ns


@each_stream
@pytest.mark.parametrize("bias_ns", [0, 1700, 3000, 8000])
def test_the_error_is_the_difference_of_the_biases(stream, bias_ns):
    error = error_per_launch_ns(stream, 20_000, **{f"STANDIN_{stream.upper()}_BIAS_NS": bias_ns})
    assert error == pytest.approx(bias_ns - SUBTRACTED_NS[stream], abs=1)


@each_stream
def test_the_error_does_not_grow_with_the_kernel(stream):
    short, long = (error_per_launch_ns(stream, kernel_ns) for kernel_ns in (2_000, 1_000_000))
    difference = STANDIN_BIAS_NS[stream] - SUBTRACTED_NS[stream]
    assert [short, long] == pytest.approx([difference] * 2, abs=1)
    assert abs(short) / 2_000 > 0.1 and abs(long) / 1_000_000 < 0.001


@pytest.mark.parametrize("recording_ns", [5_000, 15_000])
def test_a_slowly_recorded_marker_makes_a_reading_wrong_by_less_than_its_recording(recording_ns):
    """On a GPU the marker fires at some time during its recording."""
    quick, slow = (
        error_per_launch_ns("idle", 100_000, calls, CLOCK_TICKS=1)
        for calls in ("", f",cuEventRecord={recording_ns}ns")
    )
    assert 0 < abs(slow - quick) < recording_ns

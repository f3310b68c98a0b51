"""Sticky errors, their suspects, and blame=1."""

import pytest
from feature_parts import notes, program, related
from harness import one

FAULTY = {"STANDIN_KERNELS": "bad=fault"}
ONE_STREAM = """
    OK(cudaMalloc(&a, 64));
    OK(LAUNCH(step, 0));
    OK(cudaDeviceSynchronize());
    TIMES(3) OK(LAUNCH(step, 0)); // mark before
    OK(LAUNCH(bad, 0)); // mark guilty
    TIMES(500) OK(LAUNCH(after, 0)); // mark after
    EXPECT(cudaErrorIllegalAddress, cudaDeviceSynchronize()); // mark seen
    EXPECT(cudaErrorIllegalAddress, cudaMalloc(&b, 64));
    EXPECT(cudaErrorIllegalAddress, cudaMemset(a, 0, 64));
"""


def suspects(fault):
    return {(row["kernel"], row["site"]["line"], row["count"]) for row in fault["suspects"]}


def test_a_launch_whose_reading_is_over_is_no_suspect():
    made = program(ONE_STREAM.replace("// mark before", "pass_ms(1);"))
    fault = one(made.trace(env=FAULTY).report["faults"])
    assert suspects(fault) == {("bad", made.line("guilty"), 1), ("after", made.line("after"), 500)}


def test_a_fault_is_one_entry_whose_suspects_are_the_unfinished_launches():
    made = program(ONE_STREAM)
    report = made.trace(env=FAULTY, options="timing=off").report
    fault = one(report["faults"], name="cudaErrorIllegalAddress", count=3, certain=False)
    assert (fault["kernel"], fault["seen_by"]) == (None, "cudaDeviceSynchronize")
    assert related(fault) == [("seen", made.line("seen"))]
    assert suspects(fault) == {
        ("step", made.line("before"), 3),
        ("bad", made.line("guilty"), 1),
        ("after", made.line("after"), 500),
    }
    assert (report["errors"], report["verdict"]) == ([], "problems")
    assert "blame=1" in notes(report)
    assert "leaks may be its consequences" in notes(report)


def test_blame_names_the_launch(build_with_lines):
    made = program(ONE_STREAM, build_with_lines)
    run = made.trace(env=FAULTY, options="blame=1")
    one(run.report["faults"], kernel="bad", certain=True, line=made.line("guilty"))
    assert "cudaErrorIllegalAddress (700) in bad" in run.text
    assert "CUDATRACE_OPTIONS=blame=1" not in run.text


def test_blame_works_by_the_driver_route_alone():
    report = program(ONE_STREAM, "stripped").trace(env=FAULTY, options="blame=1").report
    one(report["faults"], kernel="bad", certain=True)


def test_blame_gives_one_suspect_for_each_stream_in_flight():
    made = program("""
        OK(cudaStreamCreate(&first));
        OK(cudaStreamCreate(&second));
        OK(LAUNCH(step, first));
        OK(LAUNCH(after, first)); // mark innocent
        OK(LAUNCH(step, first));
        OK(LAUNCH(bad, second)); // mark guilty
        OK(LAUNCH(step, second));
        EXPECT(cudaErrorIllegalAddress, cudaDeviceSynchronize());
    """)
    report = made.trace(env={"STANDIN_KERNELS": "bad=fault,after=10s"}, options="blame=1").report
    fault = one(report["faults"], certain=False, kernel=None)
    assert suspects(fault) == {("after", made.line("innocent"), 1), ("bad", made.line("guilty"), 1)}


def test_blame_does_not_wait_for_a_launch():
    made = program("OK(LAUNCH(step, 0)); EXPECT(cudaErrorNotReady, cudaStreamQuery(0));")
    report = made.trace(env={"STANDIN_KERNELS": "step=hang"}, options="blame=1").report
    assert report["verdict"] == "clean"


def test_a_stream_that_was_waited_for_has_no_suspect():
    made = program("""
        OK(cudaStreamCreate(&first));
        OK(LAUNCH(step, first));
        OK(cudaStreamSynchronize(first));
        OK(LAUNCH(bad, 0)); // mark guilty
        cudaDeviceSynchronize();
    """)
    fault = one(made.trace(env=FAULTY).report["faults"], certain=False)
    assert suspects(fault) == {("bad", made.line("guilty"), 1)}


@pytest.mark.parametrize("options", ["", "blame=1"])
def test_launches_beyond_the_ring_are_counted_and_nothing_is_certain(options):
    made = program("""
        OK(LAUNCH(bad, 0));
        TIMES(1500) { OK(LAUNCH(step, 0)); OK(LAUNCH(after, 0)); }
        cudaDeviceSynchronize();
    """)
    fault = one(made.trace(env=FAULTY, options=options).report["faults"], certain=False)
    assert fault["suspects_omitted"] + sum(row["count"] for row in fault["suspects"]) == 3001


def test_a_fault_that_the_program_never_asks_about_is_reported():
    made = program("OK(LAUNCH(bad, 0)); pass_ms(100);")
    one(made.trace(env=FAULTY).report["faults"], code=700, seen_by=None)


@pytest.mark.parametrize(
    "between", ["OK(cuCtxCreate(&(CUcontext){0}, NULL, 0, 0));", "OK(cudaSetDevice(1));"]
)
def test_two_faults_with_one_code_are_two_rows(between):
    made = program(f"""
        OK(LAUNCH(bad, 0)); // mark first
        TIMES(2) EXPECT(700, cudaDeviceSynchronize());
        {between}
        OK(LAUNCH(after, 0)); // mark second
        TIMES(3) EXPECT(700, cudaDeviceSynchronize());
    """)
    env = {"STANDIN_KERNELS": "bad=fault,after=fault"}
    first, second = made.trace(env=env).report["faults"]
    assert (suspects(first), first["count"]) == ({("bad", made.line("first"), 1)}, 2)
    assert (suspects(second), second["count"]) == ({("after", made.line("second"), 1)}, 3)


def test_a_launch_on_a_healthy_device_is_no_suspect():
    made = program("""
        OK(LAUNCH(step, 0));
        OK(cudaSetDevice(1));
        OK(LAUNCH(bad, 0)); // mark guilty
        TIMES(2) EXPECT(700, cudaDeviceSynchronize());
    """)
    fault = one(made.trace(env={"STANDIN_KERNELS": "bad=fault,step=hang"}).report["faults"])
    assert suspects(fault) == {("bad", made.line("guilty"), 1)}

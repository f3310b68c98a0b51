"""What kept rising after warm-up, even if all is freed at exit."""

import pytest
from feature_parts import program
from harness import MIB, one

PER_MINUTE = 600  # steps of 100 ms


def test_memory_streams_and_events_that_keep_rising_have_their_rate():
    made = program("""
        void *blocks[300];
        cudaStream_t streams[300];
        cudaEvent_t events[300][2];
        OK(cudaMalloc(&a, 500 * MIB));
        TIMES(300) {
            OK(cudaMalloc(&blocks[i], MIB)); // mark device
            OK(cudaStreamCreate(&streams[i])); // mark stream
            for (int j = 0; j < 2; j++)
                OK(cudaEventCreate(&events[i][j])); // mark event
            OK(cudaMalloc(&b, 8 * MIB));
            pass_ms(100);
            OK(cudaFree(b));
        }
        TIMES(300) {
            OK(cudaFree(blocks[i]));
            OK(cudaStreamDestroy(streams[i]));
            OK(cudaEventDestroy(events[i][0]));
            OK(cudaEventDestroy(events[i][1]));
        }
        OK(cudaFree(a));
    """)
    run = made.trace()
    growth = run.report["growth"]
    assert (len(growth), run.report["leaks"]) == (3, [])
    assert one(growth, kind="device")["bytes"] == 300 * MIB
    for kind, each_step in {"device": MIB, "stream": 1, "event": 2}.items():
        row = one(growth, kind=kind, line=made.line(kind))
        assert row["per_minute"] == pytest.approx(each_step * PER_MINUTE, rel=0.02)
    assert "Growth" in run.text


@pytest.mark.parametrize(
    "code",
    [
        pytest.param(
            "TIMES(50) { cudaMalloc(&a, MIB); pass_ms(100); } pass_ms(25000);", id="loading"
        ),
        pytest.param(
            "void *all[10]; for (int round = 0; round < 30; round++) {"
            "TIMES(10) { cudaMalloc(&all[i], MIB); pass_ms(100); } TIMES(10) cudaFree(all[i]); }",
            id="sawtooth",
        ),
        pytest.param("pass_ms(25000); TIMES(50) { cudaMalloc(&a, MIB); pass_ms(100); }", id="late"),
        pytest.param("TIMES(3) { cudaMalloc(&a, MIB); pass_ms(10000); }", id="few steps"),
        pytest.param("TIMES(100) { cudaMalloc(&a, MIB); pass_ms(5); }", id="brief"),
    ],
)
def test_these_are_not_growth(code):
    assert program("cudaFree(0);" + code).trace().report["growth"] == []


def test_a_week_of_history_fits_the_same_space():
    made = program("TIMES(7 * 24) { OK(cudaMalloc(&a, MIB)); pass_ms(3600000); }")
    report = made.trace().report
    history = one(report["devices"][0]["holders"], name="program")["history"]
    assert 32 <= len(history) <= 64
    hours = [i * report["history_spacing_ns"] // 3_600_000_000_000 for i in range(len(history))]
    assert history[1:] == [(hour + 1) * MIB for hour in hours[1:]]
    assert one(report["growth"])["per_minute"] == pytest.approx(MIB / 60, rel=0.02)

"""A stream-ordered block belongs to its stream's device."""

from feature_parts import program
from harness import one


def test_a_stream_made_anew_on_another_device_is_not_mistaken_for_the_old_one():
    made = program("""
        TIMES(2) {
            OK(cudaSetDevice(i));
            OK(cudaStreamCreate(&first));
            OK(cudaMallocAsync(&a, 1000 + i, first));
            OK(cudaMallocAsync(&a, 2000 + i, 0));
            OK(cudaMallocAsync(&a, 3000 + i, first));
            OK(cudaStreamDestroy(first));
        }
    """)
    leaks = made.trace(env={"STANDIN_DEVICES": 2}).report["leaks"]
    for size in (1000, 2000, 3000):
        one(leaks, bytes=size, device=0)
        one(leaks, bytes=size + 1, device=1)

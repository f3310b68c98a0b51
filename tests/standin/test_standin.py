"""The stand-in's own switches. tests/conformance compares its answers with a real GPU's."""

import harness
import pytest
from harness import build, build_main, one

CHEVRONS = """
    #include <cstdio>
    __device__ int table[4];
    __global__ void scale(float *data, int count) {}
    int main() {
        float *data;
        int values[4] = {1, 2, 3, 4}, third = 0;
        cudaMalloc(&data, 1000); // mark leak
        scale<<<1, 32>>>(data, 250); // mark launch
        cudaMemcpyToSymbol(table, values, sizeof values);
        cudaMemcpyFromSymbol(&third, table, sizeof third, 2 * sizeof third);
        std::printf("%d %s\\n", third, cudaGetErrorName(cudaGetLastError()));
    }
"""


def test_a_program_built_by_nvcc_runs_and_is_traced(any_build):
    program = build(CHEVRONS, any_build, name="chevrons.cu")
    run = program.trace()
    assert run.stdout == "3 cudaSuccess\n"
    assert "Simulated GPU 0" in run.text
    leak = one(run.report["leaks"], bytes=1000)
    kernel = one(run.report["kernels"], name="scale(float*, int)", launches=1)
    if any_build != "stripped":
        assert leak["site"]["line"] == program.line("leak")
        assert kernel["site"]["line"] == program.line("launch")
        assert run.calls["cudaLaunchKernel"] == 1


@pytest.mark.parametrize(
    ("env", "names"),
    [
        ({}, "01"),
        ({"STANDIN_DEVICES": 4, "CUDA_VISIBLE_DEVICES": "3,1,7,0"}, "31"),
        ({"CUDA_VISIBLE_DEVICES": "GPU-015a"}, "1"),
        ({"CUDA_VISIBLE_DEVICES": ""}, ""),
    ],
)
def test_visible_devices(env, names):
    program = build_main("""
        struct cudaDeviceProp properties;
        for (int i = 0; cudaGetDeviceProperties(&properties, i) == cudaSuccess; i++)
            puts(properties.name);
    """)
    assert program.run(env=env).stdout.splitlines() == [f"Simulated GPU {n}" for n in names]


@pytest.mark.parametrize(
    ("env", "statuses"),
    [
        ({"STANDIN_CALLS": "cuMemAlloc=999@2"}, "0 999 0"),
        ({"STANDIN_CALLS": "cuMemAlloc=1ms+2@2-"}, "0 2 2"),
        ({"STANDIN_MEMORY_MIB": 526 + 250}, "0 0 2"),
        ({"STANDIN_DRIVER_VERSION": 12080}, "35 35 35"),
    ],
)
def test_injected_failures(env, statuses):
    program = build_main("""
        void *block;
        for (int i = 0; i < 3; i++)
            printf("%d ", cudaMalloc(&block, 100 * MIB));
    """)
    assert program.run(env=env).stdout.strip() == statuses


def test_a_bad_rule_is_refused():
    run = build_main("cudaFree(NULL);").run(env={"STANDIN_CALLS": "cuMemAlloc=soon"})
    assert run.status == 2
    assert "bad STANDIN_CALLS" in run.stderr


def test_a_fault_is_sticky_and_stops_later_writes():
    program = build_main(
        """
        unsigned *progress;
        void *block;
        OK(cudaHostAlloc((void **)&progress, 4, cudaHostAllocMapped));
        OK(LAUNCH(good, 0));
        OK(cuStreamWriteValue32(0, (CUdeviceptr)progress, 1, 0));
        OK(LAUNCH(bad, 0));
        cuStreamWriteValue32(0, (CUdeviceptr)progress, 2, 0);
        EXPECT(700, cudaDeviceSynchronize());
        EXPECT(700, cudaMalloc(&block, 1));
        printf("%u", *progress);
        """,
        before="KERNEL(good) KERNEL(bad)",
    )
    run = program.run(env={"STANDIN_KERNELS": "bad=fault", "STANDIN_FROZEN_TIME": 1})
    assert (run.status, run.stdout, run.stderr) == (0, "1", "")


def test_a_hung_kernel_never_finishes():
    program = build_main(
        "OK(LAUNCH(spin, 0)); usleep(20000); EXPECT(600, cudaStreamQuery(0));",
        before="#include <unistd.h>\nKERNEL(spin)",
    )
    assert program.run(env={"STANDIN_KERNELS": "spin=hang"}).status == 0


def test_frozen_time_passes_only_to_end_a_wait():
    program = build_main(
        """
        OK(LAUNCH(brief, 0));
        usleep(20000);
        EXPECT(600, cudaStreamQuery(0));
        OK(LAUNCH(endless, 0));
        OK(cudaDeviceSynchronize());
        """,
        before="#include <unistd.h>\nKERNEL(brief) KERNEL(endless)",
    )
    env = {"STANDIN_KERNELS": "brief=1us,endless=9999s", "STANDIN_FROZEN_TIME": 1}
    assert program.run(env=env).status == 0


@pytest.mark.parametrize(
    ("env", "biases"),
    [
        ({}, harness.STANDIN_BIAS_NS),
        ({"STANDIN_BUSY_BIAS_NS": 0, "STANDIN_IDLE_BIAS_NS": 9000}, {"busy": 0, "idle": 9000}),
    ],
    ids=["default", "set"],
)
def test_a_pair_of_events_reads_the_work_and_the_bias(env, biases):
    program = build_main(
        """
        cudaEvent_t events[3];
        for (int i = 0; i < 3; i++) {
            OK(cudaEventCreate(&events[i]));
            OK(cudaEventRecord(events[i], 0));
            OK(LAUNCH(step, 0));
        }
        OK(cudaDeviceSynchronize());
        for (int i = 0; i < 2; i++) {
            float milliseconds;
            OK(cudaEventElapsedTime(&milliseconds, events[i], events[i + 1]));
            printf("%.0f ", milliseconds * 1e6);
        }
        """,
        before="KERNEL(step)",
    )
    run = program.run(env={"STANDIN_KERNELS": "step=20us", "STANDIN_FROZEN_TIME": 1, **env})
    assert run.stdout.split() == [str(20_000 + biases[stream]) for stream in ("idle", "busy")]


def test_python_can_use_it():
    program = harness.script("""
        import standin
        cuda = standin.load()
        print(cuda.cudaLaunchKernel(*standin.kernel(cuda, "step")))
    """)
    run = program.trace()
    assert run.stdout == "0\n"
    one(run.report["kernels"], name="step", launches=1)

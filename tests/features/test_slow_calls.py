"""Advice on questions, compiling, the legacy stream and managed memory, and when there is none."""

import harness
import pytest
from feature_parts import program
from harness import TOOLKIT, one

MS = 1_000_000
ASKING = """
    int value;
    size_t free_bytes, total_bytes;
    OK(cudaSetDevice(0));
    TIMES({count}) {{
        OK({question}); // mark ask
        OK(LAUNCH(step, 0));
    }}
"""
ATTRIBUTE = "cudaDeviceGetAttribute(&value, cudaDevAttrClockRate, 0)"


@pytest.mark.parametrize(
    "question",
    [
        ATTRIBUTE,
        "cuDeviceGetAttribute(&value, CU_DEVICE_ATTRIBUTE_CLOCK_RATE, 0)",
        "cudaMemGetInfo(&free_bytes, &total_bytes)",
    ],
)
def test_a_slow_question_in_a_loop(question, build_with_lines):
    made = program(ASKING.format(count=100, question=question), build_with_lines)
    slow = {"STANDIN_CALLS": "cuDeviceGetAttribute=1ms,cuMemGetInfo=1ms"}
    row = one(made.trace(env=slow).report["findings"], rule="slow-query")
    one([row], line=made.line("ask"), count=100, call=question.split("(")[0])
    assert row["host_ns"] == pytest.approx(100 * MS, rel=0.1)


@pytest.mark.parametrize(
    ("count", "rule"),
    [(5000, ""), (5, "cuDeviceGetAttribute=20ms"), (1000, "cuDeviceGetAttribute=5ms@100-130")],
    ids=["a quick question", "a few", "a few that lost the processor"],
)
def test_no_slow_question(count, rule):
    made = program(ASKING.format(count=count, question=ATTRIBUTE))
    assert made.trace(env={"STANDIN_CALLS": rule or None}).report["findings"] == []


LOADING = """
    static char image[1 << 16];
    fread(image, 1, sizeof image, fopen(argv[1], "r"));
    CUmodule module;
    OK(cudaSetDevice(0));
    OK(cuModuleLoadData(&module, image)); // mark load
    OK(cuModuleUnload(module));
"""


@pytest.mark.parametrize(
    ("flags", "length", "speaks"),
    [
        ("-ptx -arch=sm_75", "500ms", True),
        ("-fatbin -arch=sm_75", "500ms", True),
        ("-ptx -arch=sm_75", "2ms", False),
        ("-fatbin -arch=sm_90", "500ms", False),
    ],
    ids=["PTX", "built for another GPU", "from the cache", "built for this GPU"],
)
def test_compiling_at_the_start(flags, length, speaks, tmp_path):
    (tmp_path / "k.cu").write_text("__global__ void k() {}")
    command = [TOOLKIT / "bin" / "nvcc", *flags.split(), "k.cu", "-o", "image"]
    assert harness.run(command, cwd=tmp_path).status == 0
    made = program(LOADING)
    env = {"STANDIN_CALLS": f"cuModuleLoadData={length}"}
    findings = made.trace(tmp_path / "image", env=env).report["findings"]
    assert len(findings) == speaks
    if speaks:
        row = one(findings, rule="jit-compilation", line=made.line("load"), count=1)
        assert row["host_ns"] == pytest.approx(500 * MS, rel=0.05)


STREAMS = """
    cudaStream_t streams[4];
    OK(cudaMalloc(&a, MIB));
    TIMES(4) OK(cudaStreamCreateWithFlags(&streams[i], {flags}));
    for (int round = 0; round < 30; round++) {{
        {work}
        OK(cudaDeviceSynchronize());
    }}
"""
IN_TURNS = "TIMES(4) {{ OK(cudaMemsetAsync(a, 0, 4, {})); // mark memset\nOK(LAUNCH(step, {})); }}"


def findings_on_streams(flags, work):
    made = program(STREAMS.format(flags=flags, work=work))
    return made, made.trace(env={"STANDIN_KERNELS": "step=2ms"}).report["findings"]


def test_the_legacy_stream_makes_others_take_turns():
    made, findings = findings_on_streams(0, IN_TURNS.format(0, "streams[i]"))
    row = one([one(findings)], rule="legacy-stream", line=made.line("memset"))
    assert 60 * MS < row["host_ns"] <= 30 * 3 * 2 * MS  # at most what overlap would save


@pytest.mark.parametrize(
    ("flags", "work"),
    [
        (0, IN_TURNS.format("streams[i]", "streams[i]")),
        ("cudaStreamNonBlocking", IN_TURNS.format(0, "streams[i]")),
        (0, IN_TURNS.format(0, "streams[0]")),
        (0, "TIMES(3) { TIMES(4) OK(LAUNCH(step, streams[i])); OK(LAUNCH(after, 0)); }"),
    ],
    ids=["cured", "streams that do not block", "one stream", "a barrier that is meant"],
)
def test_no_turns(flags, work):
    assert findings_on_streams(flags, work)[1] == []


# The kernel's counters, as the driver of managed memory would leave them.
PAGING = """
    #include <sys/resource.h>
    static struct rusage used;
    int getrusage(__rusage_who_t who, struct rusage *usage) { *usage = used; return 0; }
    static void touch(int faults, int blocks) {
        used.ru_majflt += faults;
        used.ru_inblock += blocks;
        used.ru_stime.tv_usec += 2000;
        pass_ms(2);
    }
"""


@pytest.mark.parametrize(
    ("allocation", "touch", "speaks"),
    [
        ("cudaMallocManaged(&a, MIB, 1)", "touch(30, 0)", True),
        ("cudaMallocManaged(&a, MIB, 1)", "touch(0, 0)", False),
        ("cudaMallocManaged(&a, MIB, 1)", "touch(30, 240)", False),
        ("cudaMallocManaged(&a, MIB, 1)", "touch(i % 5 == 0, 0)", False),
        ("cudaMalloc(&a, MIB)", "touch(30, 0)", False),
    ],
    ids=["each step", "prefetched", "a mapped file", "now and then", "nothing is managed"],
)
def test_managed_memory_that_comes_back_after_each_step(allocation, touch, speaks):
    body = f"""
        OK({allocation});
        TIMES(100) {{
            TIMES(2) OK(LAUNCH(step, 0));
            OK(cudaDeviceSynchronize()); // mark wait
            {touch};
        }}
    """
    made = program(body, before=PAGING)
    findings = made.trace().report["findings"]
    assert len(findings) == speaks
    if speaks:
        one(findings, rule="managed-migration", line=made.line("wait"), host_ns=98 * 2 * MS)

"""The ledger, through every kind of allocation."""

import pytest
from harness import KIB, MIB, build_main, one, select

# name: (kind, bytes, making it, releasing it)
HOLDINGS = {
    "plain": ("device", 1000, "cudaMalloc(&block, 1000)", "cudaFree(block)"),
    "pitched": ("device", 5120, "cudaMallocPitch(&block, &pitch, 100, 10)", "cudaFree(block)"),
    "3d": ("device", 512 * 20 * 3, "cudaMalloc3D(&box, extent)", "cudaFree(box.ptr)"),
    "array": (
        "array",
        4 * 64 * 8,
        "cudaMallocArray(&array, &format, 64, 8, 0)",
        "cudaFreeArray(array)",
    ),
    "3d array": (
        "array",
        4 * 600,
        "cudaMalloc3DArray(&array, &format, extent, 0)",
        "cudaFreeArray(array)",
    ),
    "mipmap": (
        "array",
        4 * (600 + 50),
        "cudaMallocMipmappedArray(&mipmap, &format, extent, 2, 0)",
        "cudaFreeMipmappedArray(mipmap)",
    ),
    "managed": ("managed", 2000, "cudaMallocManaged(&block, 2000, 1)", "cudaFree(block)"),
    "pinned": ("pinned", 3000, "cudaMallocHost(&block, 3000)", "cudaFreeHost(block)"),
    "mapped": ("pinned", 3500, "cudaHostAlloc(&block, 3500, 2)", "cudaFreeHost(block)"),
    "registered": (
        "registered",
        4096,
        "cudaHostRegister(host, 4096, 0)",
        "cudaHostUnregister(host)",
    ),
    "async": ("pool", 5000, "cudaMallocAsync(&block, 5000, 0)", "cudaFreeAsync(block, 0)"),
    "pool": ("pool", 6000, "cudaMallocFromPoolAsync(&block, 6000, pool, 0)", "cudaFree(block)"),
    "freed async": ("device", 7000, "cudaMalloc(&block, 7000)", "cudaFreeAsync(block, 0)"),
    "stream": ("stream", 0, "cudaStreamCreate(&stream)", "cudaStreamDestroy(stream)"),
    "urgent": (
        "stream",
        0,
        "cudaStreamCreateWithPriority(&stream, 0, -1)",
        "cudaStreamDestroy(stream)",
    ),
    "event": ("event", 0, "cudaEventCreateWithFlags(&event, 2)", "cudaEventDestroy(event)"),
}
VARIABLES = """
    static void *block;
    static char host[4096];
    static size_t pitch;
    static struct cudaPitchedPtr box;
    static struct cudaExtent extent = {10, 20, 3};
    static struct cudaChannelFormatDesc format = {32};
    static cudaArray_t array;
    static cudaMipmappedArray_t mipmap;
    static cudaMemPool_t pool;
    static cudaStream_t stream;
    static cudaEvent_t event;
"""


def every_holding(kind):
    lines = ["OK(cudaDeviceGetDefaultMemPool(&pool, 0));"]
    for name, (_, _, make, release) in HOLDINGS.items():
        lines += [f"OK({make}); // mark {name}", f"if (argc > 1) OK({release});"]
    return build_main("\n".join(lines), kind, VARIABLES)


def test_every_kind_leaks_its_exact_bytes_at_its_line(build_with_lines):
    program = every_holding(build_with_lines)
    report = program.trace().report
    assert len(report["leaks"]) == len(HOLDINGS)
    for name, (kind, size, make, _) in HOLDINGS.items():
        leak = one(report["leaks"], line=program.line(name))
        assert (leak["kind"], leak["bytes"], leak["call"]) == (kind, size, make.split("(")[0])
        assert (leak["count"], leak["owner"], leak["until"]) == (1, "program", "exit")


def test_the_totals_are_the_same_by_every_route(any_build):
    report = every_holding(any_build).trace().report
    expected = {}
    for kind, size, _, _ in HOLDINGS.values():
        if size:
            expected[kind] = expected.get(kind, 0) + size
    device = one(report["devices"])
    assert {row["kind"]: row["live_bytes"] for row in device["kinds"]} == expected
    assert device["peak_bytes"] == expected["device"] + expected["array"] + expected["pool"]
    assert report["process"]["leaked_bytes"] == sum(expected.values())
    assert report["process"]["leaked_handles"] == 3


def test_nothing_that_was_released_is_a_leak(any_build):
    report = every_holding(any_build).trace("release").report
    assert report["leaks"] == report["errors"] == []
    assert one(report["devices"])["live_bytes"] == 0


def test_empty_and_failed_allocations_hold_nothing(any_build):
    program = build_main(
        """
        CUdeviceptr untouched = 4096;
        OK(cudaMalloc(&block, 0));
        OK(cudaMallocHost(&block, 0));
        OK(cudaMallocAsync(&block, 0, 0));
        OK(cudaFree(NULL));
        OK(cudaFreeHost(NULL));
        EXPECT(2, cuMemAlloc(&untouched, MIB * MIB));
        EXPECT(1, cuMemAlloc(NULL, 1));
        EXPECT(1, cuStreamCreate(NULL, 0));
        EXPECT(1, cuArrayCreate(NULL, NULL));
        EXPECT(1, cuMemCreate(NULL, 0, NULL, 0));
        EXPECT(1, cuMemcpy3D(NULL));
        EXPECT(1, cuMemcpy2DAsync(NULL, 0));
        EXPECT(1, cuMemcpyBatchAsync(NULL, NULL, NULL, 3, NULL, NULL, 0, 0));
        EXPECT(1, cuMemcpy3DBatchAsync(3, NULL, 0, 0));
        EXPECT(1, cuLaunchKernelEx(NULL, NULL, NULL, NULL));
        EXPECT(1, cuGraphAddMemAllocNode(NULL, NULL, NULL, 0, NULL));
        EXPECT(1, cuGraphInstantiateWithParams(NULL, NULL, NULL));
        """,
        any_build,
        VARIABLES,
    )
    report = program.trace().report
    assert report["leaks"] == []
    assert len(report["errors"]) == 12


def test_a_failed_free_leaves_the_block_live(any_build):
    program = build_main(
        "OK(cudaMalloc(&block, MIB)); EXPECT(999, cudaFree(block));", any_build, VARIABLES
    )
    one(program.trace(env={"STANDIN_CALLS": "cuMemFree=999"}).report["leaks"], bytes=MIB)


def test_leaks_group_by_whole_stack_and_the_largest_comes_first():
    program = build_main(
        """
        for (int i = 0; i < 5; i++)
            grab(KIB); // mark small
        grab(MIB); // mark large
        """,
        before=VARIABLES + "static void grab(size_t bytes) { OK(cudaMalloc(&block, bytes)); }",
    )
    rows = program.trace().report["leaks"]
    assert [(row["bytes"], row["count"], row["stack"][-1]["line"]) for row in rows] == [
        (MIB, 1, program.line("large")),
        (5 * KIB, 5, program.line("small")),
    ]


def test_who_held_the_peak_and_what_the_ledger_cannot_explain():
    program = build_main("""
        void *a, *b, *c;
        OK(cudaMalloc(&a, 10 * MIB)); // mark base
        OK(cudaMalloc(&b, 30 * MIB)); // mark spike
        OK(cudaFree(b));
        OK(cudaMalloc(&c, 20 * MIB));
    """)
    device = one(program.trace(env={"STANDIN_MEMORY_MIB": 2048}).report["devices"])
    assert (device["peak_bytes"], device["live_bytes"]) == (40 * MIB, 30 * MIB)
    assert [(row["bytes"], row["site"]["line"]) for row in device["at_peak"]] == [
        (30 * MIB, program.line("spike")),
        (10 * MIB, program.line("base")),
    ]
    assert (device["total_bytes"], device["unexplained_bytes"]) == (2048 * MIB, 526 * MIB)


def test_each_device_has_its_own_account(any_build):
    program = build_main(
        """
        void *on_0, *on_2;
        OK(cudaMalloc(&on_0, 4 * MIB));
        OK(cudaSetDevice(2));
        OK(cudaMalloc(&on_2, MIB));
        OK(cudaStreamCreate(&stream));
        OK(cudaFree(on_0));
        OK(cudaSetDevice(0));
        OK(cudaMallocAsync(&block, 2 * MIB, stream));
        """,
        any_build,
        VARIABLES,
    )
    report = program.trace(env={"STANDIN_DEVICES": 3}).report
    assert [(row["index"], row["peak_bytes"], row["live_bytes"]) for row in report["devices"]] == [
        (0, 4 * MIB, 0),
        (2, 3 * MIB, 3 * MIB),
    ]
    assert {leak["device"] for leak in report["leaks"]} == {2}


def test_a_device_is_known_by_its_uuid_whatever_its_index():
    program = build_main("OK(cudaSetDevice(atoi(argv[1])));")
    plain = one(program.trace(1).report["devices"], index=1)
    renumbered = one(program.trace(0, env={"CUDA_VISIBLE_DEVICES": 1}).report["devices"], index=0)
    assert plain["uuid"] == renumbered["uuid"] == "GPU-015a5a5a-5a5a-5a5a-5a5a-5a5a5a5a5a5a"


def test_a_reset_sweeps_one_device_and_spares_its_pools(any_build):
    program = build_main(
        """
        void *pooled, *elsewhere;
        OK(cudaSetDevice(1));
        OK(cudaMalloc(&elsewhere, 100));
        OK(cudaSetDevice(0));
        OK(cudaMalloc(&block, 2 * MIB));
        OK(cudaMallocHost(&block, 200));
        OK(cudaStreamCreate(&stream));
        OK(cudaMallocAsync(&pooled, 300, 0));
        OK(LAUNCH(step, 0));
        OK(cudaDeviceSynchronize());
        OK(cudaDeviceReset());
        OK(cudaMalloc(&block, 2 * MIB - 1));
        OK(LAUNCH(step, 0));
        OK(cudaFree(pooled));
        OK(cudaDeviceSynchronize());
        """,
        any_build,
        VARIABLES + "KERNEL(step)",
    )
    report = program.trace().report
    assert {(row["kind"], row["bytes"], row["until"]) for row in report["leaks"]} == {
        ("device", 100, "exit"),
        ("device", 2 * MIB, "reset"),
        ("pinned", 200, "reset"),
        ("stream", 0, "reset"),
        ("device", 2 * MIB - 1, "exit"),
    }
    assert one(report["devices"], index=0)["peak_bytes"] == 2 * MIB + 300
    # A thread's own stream is new after a reset, and a new stream's first work gets no markers.
    one(report["kernels"], launches=2, **({} if any_build == "per-thread" else {"timed": 2}))
    assert report["errors"] == []


def test_destroying_a_context_or_its_last_release_sweeps_only_its_blocks():
    program = build_main(
        """
        CUcontext primary, own;
        CUdeviceptr block;
        unsigned flags;
        int active;
        OK(cuInit(0));
        OK(cuDevicePrimaryCtxRetain(&primary, 0));
        OK(cuDevicePrimaryCtxRetain(&primary, 0));
        OK(cuCtxSetCurrent(primary));
        OK(cuMemAlloc(&block, 100));
        OK(cuCtxCreate(&own, NULL, 0, 0));
        OK(cuMemAlloc(&block, 200));
        OK(cuCtxDestroy(own));
        for (int i = 0; i < argc; i++)
            OK(cuDevicePrimaryCtxRelease(0));
        OK(cuDevicePrimaryCtxGetState(0, &flags, &active));
        printf("%d", active);
        """,
        "none",
    )
    for arguments, until, active in [((), "exit", "1"), (("twice",), "reset", "0")]:
        run = program.trace(*arguments)
        assert run.stdout == active
        leaks = {row["bytes"]: row["until"] for row in run.report["leaks"]}
        assert leaks == {100: until, 200: "reset"}


VIRTUAL = {
    "r": "cuMemRelease(handle)",
    "k": "cuMemRetainAllocationHandle(&handle, (void *)range)",
    "u": "cuMemUnmap(range, 4 * MIB)",
    "h": "cuMemUnmap(range, 2 * MIB)",
    "f": "cuMemAddressFree(range, 4 * MIB)",
}


@pytest.mark.parametrize(
    ("steps", "kinds"),
    [
        ("urf", set()),
        ("ruf", set()),
        ("krruf", set()),
        ("ur", {"address-range"}),
        ("uf", {"virtual"}),
        ("kruf", {"virtual"}),
        ("r", {"virtual", "address-range"}),
        ("rh", {"virtual", "address-range"}),
    ],
)
def test_virtual_memory_lives_until_its_last_reference_and_mapping(steps, kinds):
    cases = "\n".join(f"if (*step == '{key}') OK({call});" for key, call in VIRTUAL.items())
    program = build_main(
        """
        CUmemAllocationProp where = {.type = 1, .location = {CU_MEM_LOCATION_TYPE_DEVICE, 1}};
        CUmemGenericAllocationHandle handle;
        CUdeviceptr range;
        OK(cuInit(0));
        OK(cuMemCreate(&handle, 2 * MIB, &where, 0)); // mark create
        OK(cuMemAddressReserve(&range, 4 * MIB, 0, 0, 0));
        OK(cuMemMap(range, 2 * MIB, 0, handle, 0));
        OK(cuMemMap(range + 2 * MIB, 2 * MIB, 0, handle, 0));
        for (const char *step = argv[1]; *step; step++) {
        """
        + cases
        + "}",
        "none",
    )
    report = program.trace(steps).report
    assert {row["kind"] for row in report["leaks"]} == kinds
    assert one(report["devices"], index=1)["peak_bytes"] == 2 * MIB
    if "virtual" in kinds:
        one(report["leaks"], kind="virtual", bytes=2 * MIB, line=program.line("create"))


GRAPH_MEMORY = """
    cudaGraph_t graph;
    cudaGraphExec_t executable;
    OK(cudaStreamCreate(&stream));
    OK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    OK(cudaMallocAsync(&block, MIB, stream)); // mark allocation
    if (strchr(argv[1], 'n'))
        OK(cudaFreeAsync(block, stream));
    OK(cudaStreamEndCapture(stream, &graph));
    OK(cudaGraphInstantiate(&executable, graph, strchr(argv[1], 'a') != NULL));
    OK(cudaGraphDestroy(graph));
    for (const char *step = argv[1]; *step; step++) {
        if (*step == 'l')
            OK(cudaGraphLaunch(executable, stream));
        if (*step == 'f')
            OK(cudaFree(block));
    }
    OK(cudaGraphExecDestroy(executable));
    OK(cudaStreamDestroy(stream));
"""


# n: a node frees it; a: a launch frees it automatically; l: launch; f: cudaFree
@pytest.mark.parametrize(
    ("steps", "peak", "leaks"),
    [
        ("-", 0, 0),
        ("l", MIB, 1),
        ("lflf", MIB, 0),
        ("nll", MIB, 0),
        ("alll", MIB, 1),
        ("allf", MIB, 0),
    ],
)
def test_graph_memory_is_live_from_launch_to_free(steps, peak, leaks):
    program = build_main(GRAPH_MEMORY, before=VARIABLES + "#include <string.h>")
    report = program.trace(steps).report
    assert one(report["devices"])["peak_bytes"] == peak
    assert report["errors"] == []
    at_line = select(report["leaks"], kind="graph", bytes=MIB, line=program.line("allocation"))
    assert len(report["leaks"]) == len(at_line) == leaks


def test_an_allocation_node_added_by_hand_leaks_at_its_line():
    program = build_main("""
        struct cudaMemAllocNodeParams request = {{1, 0, {cudaMemLocationTypeDevice, 1}}};
        request.bytesize = MIB;
        cudaGraph_t graph;
        cudaGraphNode_t node;
        cudaGraphExec_t executable;
        OK(cudaGraphCreate(&graph, 0));
        OK(cudaGraphAddMemAllocNode(&node, graph, NULL, 0, &request)); // mark node
        OK(cudaGraphInstantiate(&executable, graph, 0));
        OK(cudaGraphLaunch(executable, 0));
    """)
    one(program.trace().report["leaks"], kind="graph", device=1, line=program.line("node"))


@pytest.mark.parametrize("closes", [1, 2])
def test_an_ipc_mapping_is_counted_and_its_bytes_stay_the_exporters(closes):
    program = build_main(
        """
        cudaIpcMemHandle_t handle;
        int channel[2], status;
        OK(pipe(channel));
        if (fork() == 0) {
            EXPECT(sizeof handle, read(channel[0], &handle, sizeof handle));
            for (int i = 0; i < 2; i++)
                OK(cudaIpcOpenMemHandle(&block, handle, 1)); // mark open
            for (int i = 0; i < atoi(argv[1]); i++)
                OK(cudaIpcCloseMemHandle(block));
            return 0;
        }
        OK(cudaMalloc(&block, MIB));
        OK(cudaIpcGetMemHandle(&handle, block));
        EXPECT(sizeof handle, write(channel[1], &handle, sizeof handle));
        wait(&status);
        OK(cudaFree(block));
        return status != 0;
        """,
        before=VARIABLES + "#include <sys/wait.h>\n#include <unistd.h>",
    )
    run = program.trace(closes)
    exporter, importer = sorted(run.reports, key=lambda report: report["process"]["pid"] != run.pid)
    assert (exporter["process"]["peak_bytes"], exporter["leaks"]) == (MIB, [])
    assert importer["process"]["peak_bytes"] == importer["process"]["leaked_bytes"] == 0
    assert len(select(importer["leaks"], kind="ipc", line=program.line("open"))) == 2 - closes

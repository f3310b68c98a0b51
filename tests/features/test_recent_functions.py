"""What the driver has gained since CUDA 13.0, and the rest of today's NCCL."""

import pytest
from harness import MIB, build_main, one, select
from job_parts import NCCL, Job
from test_stalls import ended_in_its_hang

HEAD = r"""
    #include "libraries.h"
    #include "recent.h"
    #include <string.h>
    #include <unistd.h>
    KERNEL_NAMED(use, "_Z3usePc");
    #define CASE(name) if (!strcmp(argv[1], #name))
    #define AT(pointer) {CU_MEMCPY_OPERAND_TYPE_POINTER, {{(CUdeviceptr)pointer}}}
    static char *block, *pinned;
    static cudaStream_t a, b;
    static CUgraph graph;
    static void stuck(void *words) {
        puts(words), fflush(stdout);
        for (;;)
            pause(); // mark stuck
    }
"""
SETUP = """
    OK(cudaStreamCreateWithFlags(&a, cudaStreamNonBlocking));
    OK(cudaStreamCreateWithFlags(&b, cudaStreamNonBlocking));
    OK(cudaMalloc((void **)&block, MIB) || cudaMallocHost((void **)&pinned, MIB));
"""
DRIVER = """
    CUmemcpyAttributes in_order = {CU_MEMCPY_SRC_ACCESS_ORDER_STREAM};
    CUDA_MEMCPY3D_BATCH_OP box = {AT(block), AT(pinned), {10, 5, 3}, in_order.srcAccessOrder};
    CASE(copies) for (int i = 0; i < 2; i++) {
        OK(i && cudaStreamBeginCapture(a, cudaStreamCaptureModeGlobal));
        OK(cuMemcpyWithAttributesAsync((long)block, (long)pinned, 700, &in_order, a));
        OK(cuMemcpy3DWithAttributesAsync(&box, 0, a));
        OK(i && cudaStreamEndCapture(a, &graph));
    }
    CASE(copies) EXPECT(1, cuMemcpy3DWithAttributesAsync(NULL, 0, a)); // mark null
    CASE(function) {
        OK(cuLaunchHostFunc_v2(a, stuck, "ready", 1)); // mark given
        cudaStreamSynchronize(a);
    }
    CASE(node) {
        CUgraphNodeParams request = {CU_GRAPH_NODE_TYPE_MEM_ALLOC};
        CUgraphNode node;
        CUgraphExec executable;
        request.alloc = (CUDA_MEM_ALLOC_NODE_PARAMS_v2){{1, 0, {1, 1}}, .bytesize = 3 * MIB};
        OK(cuGraphCreate(&graph, 0));
        OK(cuGraphAddNode_v3(&node, graph, NULL, NULL, 0, &request)); // mark node
        OK(cuGraphInstantiate(&executable, graph, 0));
        OK(cuGraphLaunch(executable, a));
    }
    CASE(domain) {
        CUmemLocation part = {LOCALITY_DOMAIN, 1 | 1 << 8};
        CUmemGenericAllocationHandle handle;
        CUmemoryPool pool;
        OK(cuMemCreate(&handle, 4 * MIB, &(CUmemAllocationProp){1, 0, part}, 0)); // mark physical
        OK(cuMemPoolCreate(&pool, &(CUmemPoolProps){1, 0, part})); // mark pool
    }
    CASE(formats) {
        CUarray array;
        OK(cuArrayCreate(&array, &(CUDA_ARRAY_DESCRIPTOR){64, 64, 0x52, 4})); // mark packed
        OK(cuArrayCreate(&array, &(CUDA_ARRAY_DESCRIPTOR){64, 64, 0x53, 3})); // mark coarse
        OK(cuArrayCreate(&array, &(CUDA_ARRAY_DESCRIPTOR){64, 64, 0x5e, 3})); // mark deep
    }
"""
BOTH_FORMS = pytest.mark.parametrize("kind", ["static", "per-thread"])


def with_driver(kind="static"):
    return build_main(SETUP + DRIVER, kind, HEAD)


@BOTH_FORMS
def test_copies_with_attributes_have_their_direction_bytes_and_stream(kind):
    program = with_driver(kind)
    report = program.trace("copies").report
    one(report["copies"], direction="host-to-device", count=1, bytes=700, captured=1)
    one(report["copies"], direction="device-to-host", count=1, bytes=150, captured=1)
    assert one(report["errors"])["site"]["line"] == program.line("null")


@BOTH_FORMS
def test_a_host_function_with_a_mode_is_named_when_it_blocks(kind):
    program = with_driver(kind)
    report, _ = ended_in_its_hang(program, "function")
    stall = one(report["stalls"], cause="callback-blocked", line=program.line("given"))
    one(stall["related"], line=program.line("stuck"))


def test_an_allocation_node_of_the_third_form_leaks_at_its_line():
    program = with_driver()
    leaks = program.trace("node").report["leaks"]
    one(leaks, kind="graph", device=1, bytes=3 * MIB, line=program.line("node"))


def test_memory_in_a_locality_domain_is_its_devices():
    program = with_driver()
    leaks = program.trace("domain").report["leaks"]
    one(leaks, kind="virtual", device=1, bytes=4 * MIB, line=program.line("physical"))
    one(leaks, device=1, line=program.line("pool"))


def test_arrays_of_the_newer_yuv_formats_have_a_size():
    program = with_driver()
    leaks = program.trace("formats").report["leaks"]
    for mark, bits in {"packed": 32, "coarse": 12, "deep": 48}.items():
        one(leaks, bytes=64 * 64 * bits // 8, line=program.line(mark))


# Each one's arguments between the count and the communicator, and what they mean.
COLLECTIVES = {
    "ncclAllReduce": ("7, 2", "max", None),
    "ncclReduceScatter": ("7, 3", "min", None),
    "ncclReduce": ("7, 1, 4", "prod", 4),
    "ncclAllGather": ("7", None, None),
    "ncclAlltoAll": ("7", None, None),
    "ncclBroadcast": ("7, 1", None, 1),
    "ncclGather": ("7, 2", None, 2),
    "ncclScatter": ("7, 3", None, 3),
}
EVERY_COLLECTIVE = "".join(
    f"OK({name}(block, block, 11, {middle}, world, a));\n"
    f"OK({name}Config(block, block, 11, {middle}, world, a, pinned));\n"
    for name, (middle, *_) in COLLECTIVES.items()
)
RANK = f"""
    struct nccl_id id;
    void *world, *fewer;
    int rank = getenv("JOB_RANK") ? atoi(getenv("JOB_RANK")) : 0;
    OK(ncclGetUniqueId(&id));
    OK(ncclCommInitRankScalable(&world, 5, rank, 1, &id, NULL));
    CASE(collectives) {{ {EVERY_COLLECTIVE} _exit(0); }}
    CASE(shrinks) {{
        int excluded[] = {{3 + rank % 2, 4 - rank % 2}};
        OK(rank < 3 && ncclCommShrink(world, excluded, 2, &fewer, NULL, 0));
        puts("joined\\nready"), fflush(stdout);
        OK(rank < 2 ? ncclAllGather(0, 0, 8, 7, fewer, a) || cudaStreamSynchronize(a) : pause());
    }}
    CASE(orders) {{
        OK(cudaMemcpyAsync(block, pinned, MIB, cudaMemcpyHostToDevice, a));
        if (argv[2][0] == 'p')
            OK(ncclPutSignal(block, 8, 7, 1, pinned, 64, 0, 0, 0, world, a));
        OK(argv[2][0] == 's' && ncclSignal(1, 0, 0, 0, world, a));
        OK(argv[2][0] == 'w' && ncclWaitSignal(1, pinned, world, b));
        OK(cudaLaunchKernel(use, (dim3){{1, 1, 1}}, (dim3){{1, 1, 1}}, (void *[]){{&block}}, 0, b));
    }}
"""


def with_nccl():
    return build_main(SETUP + RANK, "shared", HEAD, NCCL)


def test_every_collective_is_read_with_and_without_a_configuration():
    run = with_nccl().trace("collectives", env={"STANDIN_KERNELS": "nccl=10s"})
    world = one(run.report["communicators"], size=5, rank=0, collectives=2 * len(COLLECTIVES))
    calls = select(world["operations"], count=11, type="float32")
    for name, (_, reduction, root) in COLLECTIVES.items():
        for call in (name, name + "Config"):
            one(calls, call=call, reduction=reduction, root=root)
    (stream,) = {call["stream"] for call in calls}
    assert stream is not None


def test_the_ranks_of_a_shrunk_communicator_are_compared_with_each_other():
    with Job(with_nccl(), 5, "shrinks") as job:
        job.let_it_hang()
        job.end()
    one(job.merged()[0]["stalls"], cause="did-not-arrive", rank=2)


@pytest.mark.parametrize(("call", "races"), [("put", 0), ("signal", 0), ("wait", 0), ("none", 1)])
def test_a_one_sided_call_may_order_streams_and_is_no_collective(call, races):
    report = with_nccl().trace("orders", call).report
    assert (len(report["races"]), report["errors"]) == (races, [])
    assert one(report["communicators"])["collectives"] == 0
    assert select(report["notes"], kind="blind-spot") == []

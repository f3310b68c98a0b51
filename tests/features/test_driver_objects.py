"""Contexts, modules, pools, graphs, textures and external memory are in the ledger."""

import time
from signal import SIGUSR2

import pytest
from feature_parts import program, words
from harness import MIB, TIMEOUT, one, select

SIZES = {"STANDIN_CODE_MIB": 32, "STANDIN_GRAPH_MIB": 6}
OBJECTS = """
    #include <unistd.h>
    struct objects {
        CUcontext context;
        CUmodule module;
        CUlibrary library, unused, runtimes;
        cudaMemPool_t pool;
        cudaGraphExec_t executable;
        cudaTextureObject_t texture;
        cudaSurfaceObject_t surface;
        cudaExternalMemory_t external;
        void *buffer;
    };
    static void make(struct objects *all) {
        static const struct cudaResourceDesc resource;
        struct cudaMemPoolProps where = {.location = {cudaMemLocationTypeDevice, 0}};
        struct cudaExternalMemoryHandleDesc whole = {.size = 8 * MIB};
        struct cudaExternalMemoryBufferDesc part = {.size = 4 * MIB};
        unsigned long long keep = -1;
        cudaGraph_t graph;
        CUkernel kernel;
        CUfunction function;
        OK(cudaSetDevice(0));
        OK(cuCtxCreate(&all->context, NULL, 0, 0)); // mark context
        OK(cuCtxPopCurrent(NULL));
        OK(cuModuleLoadData(&all->module, "")); // mark module
        OK(cuLibraryLoadData(&all->library, "", 0, 0, 0, 0, 0, 0)); // mark library
        OK(cuLibraryGetKernel(&kernel, all->library, "launched"));
        OK(cuLaunchKernel((CUfunction)kernel, 1, 1, 1, 1, 1, 1, 0, NULL, NULL, NULL));
        OK(cuLibraryLoadData(&all->unused, "", 0, 0, 0, 0, 0, 0)); // mark unused
        OK(cudaLibraryLoadData(&all->runtimes, "", 0, 0, 0, 0, 0, 0)); // mark runtimes
        OK(cuLibraryGetKernel(&kernel, all->runtimes, "asked_for"));
        OK(cuKernelGetFunction(&function, kernel));
        OK(cudaMemPoolCreate(&all->pool, &where)); // mark pool
        OK(cudaMemPoolSetAttribute(all->pool, cudaMemPoolAttrReleaseThreshold, &keep));
        OK(cudaMallocFromPoolAsync(&a, 64 * MIB, all->pool, 0));
        OK(cudaFreeAsync(a, 0));
        OK(cudaGraphCreate(&graph, 0));
        OK(cudaGraphInstantiate(&all->executable, graph, 0)); // mark graph
        OK(cudaGraphDestroy(graph));
        OK(cudaCreateTextureObject(&all->texture, &resource, NULL, NULL)); // mark texture
        OK(cudaCreateSurfaceObject(&all->surface, &resource)); // mark surface
        OK(cudaImportExternalMemory(&all->external, &whole)); // mark external
        OK(cudaExternalMemoryGetMappedBuffer(&all->buffer, all->external, &part)); // mark buffer
        OK(LAUNCH(step, 0));
    }
    /* The statuses are 4 once the runtime has shut down. */
    static void destroy(const struct objects *all) {
        cudaFree(all->buffer);
        cudaDestroyExternalMemory(all->external);
        cudaDestroySurfaceObject(all->surface);
        cudaDestroyTextureObject(all->texture);
        cudaGraphExecDestroy(all->executable);
        cudaMemPoolDestroy(all->pool);
        cudaLibraryUnload(all->runtimes);
        cuLibraryUnload(all->unused);
        cuLibraryUnload(all->library);
        cuModuleUnload(all->module);
        cuCtxDestroy(all->context);
    }
    static struct objects made[20];
    static void destroy_first(void) { destroy(made); }
"""
# The kind, and what each object holds, by the mark of the line that makes it.
HELD = {
    "context": ("context", 526 * MIB),
    "module": ("module", 32 * MIB),
    "library": ("module", 32 * MIB),
    "unused": ("module", 0),
    "runtimes": ("module", 32 * MIB),
    "pool": ("memory-pool", 64 * MIB),
    "graph": ("graph-exec", 6 * MIB),
    "texture": ("texture", None),
    "surface": ("texture", None),
    "external": ("external", None),
    "buffer": ("external-buffer", None),
}


def maker(kind="static"):
    """Its arguments are how many of each object to make, and how many to destroy."""
    body = """
        if (argc > 3 && strcmp(argv[3], "late") == 0)
            atexit(destroy_first);
        TIMES(atoi(argv[1])) {
            make(&made[i]);
            pass_ms(1000);
        }
        if (argc > 3 && strcmp(argv[3], "wait") == 0) {
            puts("ready");
            fflush(stdout);
            EXPECT(0, read(0, argv, 1));
        }
        TIMES(atoi(argv[2])) destroy(&made[i]);
    """
    return program(body, kind, OBJECTS)


def assert_all_held(made, rows, count, pools_read=None):
    assert len(rows) == len(HELD)
    for mark, (kind, each) in HELD.items():
        held = each and each * (pools_read if pools_read and mark == "pool" else count)
        one(rows, line=made.line(mark), kind=kind, owner="program", count=count, driver_bytes=held)


def test_each_kind_leaks_at_its_line_with_what_it_holds(build_with_lines):
    made = maker(build_with_lines)
    run = made.trace(3, 1, env=SIZES)
    assert_all_held(made, run.report["leaks"], 2)
    assert one(run.report["leaks"], kind="external")["bytes"] == 16 * MIB
    assert (run.report["verdict"], run.report["errors"]) == ("problems", [])
    assert "2 contexts, holding ~1.03 GiB" in words(run.text)
    balance = one(run.report["devices"], index=0)["balance"]
    assert balance["context_bytes"] == 3 * 526 * MIB
    assert balance["driver_objects_bytes"] == (2 * (3 * 32 + 6) + 32) * MIB
    assert (balance["pool_reserve_bytes"], balance["rest_bytes"]) == (128 * MIB, 0)


def test_nothing_is_left_once_all_is_destroyed(any_build):
    report = maker(any_build).trace(2, 2, env=SIZES).report
    assert (report["leaks"], report["errors"]) == ([], [])
    assert report["verdict"] == ("incomplete" if any_build == "stripped" else "clean")


def test_destructors_that_run_after_the_runtime_has_shut_down_still_count():
    report = maker().trace(1, 0, "late", env=SIZES).report
    assert (report["leaks"], report["errors"]) == ([], [])


def test_each_kind_shows_in_growth():
    made = maker()
    report = made.trace(20, 20, env=SIZES).report
    assert report["leaks"] == []
    for mark, (kind, each) in HELD.items():
        row = one(report["growth"], line=made.line(mark), kind=kind, count=20)
        assert row["driver_bytes"] == (each and pytest.approx(20 * each, rel=0.06))


def test_each_kind_shows_in_a_snapshot():
    made = maker()
    with made.start(2, 2, "wait", options="signal=USR2", env=SIZES) as process:
        assert process.read_line() == "ready"
        process.send(SIGUSR2)
        deadline = time.monotonic() + TIMEOUT
        while not process.reports() and time.monotonic() < deadline:
            time.sleep(0.005)
        (snapshot,) = process.reports()
        # A snapshot asks the driver nothing, and a pool is read when the next one is made.
        assert_all_held(made, select(snapshot["leaks"], until="now"), 2, pools_read=1)
        assert process.finish().report["leaks"] == []


CONTEXTS = """
    CUcontext context, primary, same;
    CUgreenCtx green;
    CUstream stream;
    CUmodule module;
    CUdeviceptr block;
    CUtexObject textures[2];
    OK(cuInit(0));
    if (IS("attached") || IS("detached")) {
        OK(cuCtxCreate(&context, NULL, 0, 0)); // mark created
        OK(cuCtxAttach(&same, 0));
        work(NULL);
        OK(cuCtxDetach(same));
        work(NULL);
        if (IS("detached"))
            OK(cuCtxDetach(context));
    }
    if (strstr(argv[1], "green")) {
        if (strstr(argv[1], "early"))
            OK(cuDevicePrimaryCtxRetain(&primary, 0));
        OK(cuGreenCtxCreate(&green, NULL, 0, 0)); // mark green
        if (strstr(argv[1], "late"))
            OK(cuDevicePrimaryCtxRetain(&primary, 0));
        OK(cuCtxFromGreenCtx(&context, green));
        OK(cuCtxSetCurrent(context));
        OK(cuMemAlloc(&block, MIB));
        OK(cuGreenCtxStreamCreate(&stream, green, CU_STREAM_NON_BLOCKING, 0));
        work(stream);
        OK(cuStreamDestroy(stream));
        if (strstr(argv[1], "alone") || strstr(argv[1], "lost"))
            OK(cuMemFree(block));
        if (strstr(argv[1], "lost"))
            return 0;
        OK(cuGreenCtxDestroy(green));
        if (!strstr(argv[1], "alone")) {
            OK(cuCtxSetCurrent(primary));
            OK(cuMemFree(block));
        }
    }
    if (IS("textures")) {
        for (int device = 0; device < 2; device++) {
            OK(cudaSetDevice(device));
            OK(cuTexObjectCreate(&textures[device], NULL, NULL, NULL)); // mark texture
            EXPECT(1, textures[device]);
        }
        OK(cuTexObjectDestroy(textures[1]));
        return 0;
    }
    /* It gets the handle of a context that has ended. */
    OK(cuCtxCreate(&context, NULL, 0, 0));
    OK(cuModuleLoadData(&module, ""));
    work(NULL);
    OK(cuCtxDestroy(context));
"""
WORK = """
    static void work(CUstream stream) {
        CUmodule module;
        CUfunction function;
        OK(cuModuleLoadData(&module, ""));
        OK(cuModuleGetFunction(&function, module, "work"));
        TIMES(20) OK(cuLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, stream, NULL, NULL));
        OK(cuModuleUnload(module));
    }
"""


def context_user():
    return program(CONTEXTS, before=WORK)


@pytest.mark.parametrize("way", ["detached", "green early", "green late", "green alone"])
def test_a_context_that_has_ended_is_no_leak_and_is_left_alone(way):
    run = context_user().trace(way, env=SIZES)
    assert (run.report["verdict"], run.report["leaks"]) == ("clean", [])
    assert "ended context" not in run.stderr
    assert one(run.report["kernels"])["launches"] == (60 if way == "detached" else 40)
    assert one(run.report["devices"])["balance"]["rest_bytes"] == 0


@pytest.mark.parametrize(
    ("way", "mark", "held"),
    [("attached", "created", 526), ("green early lost", "green", 4), ("green lost", "green", 0)],
)
def test_a_context_that_has_not_ended_is_a_leak(way, mark, held):
    made = context_user()
    leak = one(made.trace(way).report["leaks"])
    assert (leak["kind"], leak["site"]["line"]) == ("context", made.line(mark))
    assert leak["driver_bytes"] == held * MIB


def test_textures_with_one_number_are_told_apart_by_their_contexts():
    leak = one(context_user().trace("textures").report["leaks"])
    assert (leak["kind"], leak["device"], leak["count"]) == ("texture", 0, 1)


def test_prefetches_and_the_oldest_launches_are_gpu_work():
    made = program("""
        struct cudaMemLocation device = {cudaMemLocationTypeDevice, 0};
        CUmodule module;
        CUfunction function;
        OK(cudaMallocManaged(&a, 4 * MIB, cudaMemAttachGlobal));
        OK(cudaMemPrefetchAsync(a, 4 * MIB, device, 0, 0));
        CUdeviceptr halves[] = {(CUdeviceptr)a, (CUdeviceptr)a + 2 * MIB};
        OK(cuMemPrefetchBatchAsync(halves, (size_t[]){MIB, MIB}, 2, &(CUmemLocation){1, 0},
                                   &(size_t){0}, 1, 0, NULL));
        EXPECT(1, cuMemPrefetchBatchAsync(halves, NULL, 2, NULL, NULL, 1, 0, NULL));
        OK(cuModuleLoadData(&module, ""));
        OK(cuModuleGetFunction(&function, module, "old"));
        OK(cuLaunch(function));
        OK(cuLaunchGrid(function, 4, 2));
        OK(cuLaunchGridAsync(function, 4, 2, NULL));
        OK(cudaDeviceSynchronize());
    """)
    report = made.trace().report
    one(report["copies"], direction="prefetch", count=3, bytes=6 * MIB)
    assert one(report["kernels"], name="old", launches=3)["gpu_ns"] > 0

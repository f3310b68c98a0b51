"""Frees in destructors and exit handlers count, however late they come."""

import pytest
from harness import MIB, build, build_library, build_main, one

UNLOADING = "4"  # cudaErrorCudartUnloading

LATE_FREES = """
    #include "standin.h"
    static void *block, *pinned;
    static cudaStream_t stream;
    static cudaEvent_t event;
    static void acquire(void) {
        OK(cudaMalloc(&block, MIB));
        OK(cudaMallocHost(&pinned, KIB));
        OK(cudaStreamCreate(&stream));
        OK(cudaEventCreate(&event));
    }
    static void release(void) {
        cudaStreamSynchronize(stream);
        cudaEventDestroy(event);
        cudaStreamDestroy(stream);
        cudaFreeHost(pinned);
        printf("%d", cudaFree(block));
    }
"""


def assert_clean(run):
    assert run.report["leaks"] == run.report["errors"] == []
    assert run.report["verdict"] == "clean"


@pytest.mark.parametrize(
    ("body", "before", "status"),
    [
        ("acquire(); atexit(release);", "", "0"),
        ("atexit(release); acquire();", "", UNLOADING),
        ("acquire();", "__attribute__((destructor)) void last(void) { release(); }", UNLOADING),
    ],
    ids=["handler in time", "handler too late", "destructor"],
)
def test_frees_at_exit(build_with_lines, body, before, status):
    run = build_main(body, build_with_lines, LATE_FREES + before).trace()
    assert run.stdout == status
    assert_clean(run)


def test_static_and_thread_local_objects():
    program = build(
        """
        #include <cstdio>
        #include <cuda_runtime.h>
        #include <thread>
        struct Buffer {
            void *block = nullptr;
            void fill() { cudaMalloc(&block, 100); }
            ~Buffer() { std::printf("%d ", cudaFree(block)); }
        } global;
        thread_local Buffer of_thread;
        int main() {
            std::thread([] { of_thread.fill(); }).join();
            static Buffer local;
            global.fill();
            local.fill();
            of_thread.fill();
        }
        """,
        name="objects.cpp",
    )
    run = program.trace()
    assert run.stdout.split() == ["0", "0", "0", UNLOADING]
    assert_clean(run)


@pytest.mark.parametrize("kind", ["shared", "static"])
def test_a_linked_librarys_destructor_runs_after_the_shims_and_still_counts(kind):
    library = build_library(
        LATE_FREES
        + "void work(void) { acquire(); }"
        + "__attribute__((destructor)) static void last(void) { release(); }",
        kind,
    )
    assert_clean(build_main("work();", "none", "void work(void);", (library.path,)).trace())


def test_a_handler_that_a_librarys_constructor_registered_counts():
    library = build_library(
        LATE_FREES + "__attribute__((constructor)) void early(void) { atexit(release); acquire(); }"
    )
    program = build_main("", "none", flags=("-Wl,--no-as-needed", library.path))
    run = program.trace()
    assert run.calls["cudaFree"] == 1
    assert_clean(run)


def test_a_free_after_the_threads_own_record_is_gone():
    program = build_main(
        """
        pthread_t thread;
        OK(cudaFree(NULL));
        pthread_key_create(&key, (void (*)(void *))cudaFree);
        pthread_create(&thread, NULL, work, NULL);
        pthread_join(thread, NULL);
        """,
        before="""
        #include <pthread.h>
        static pthread_key_t key;
        static void *work(void *block) {
            OK(cudaMalloc(&block, MIB));
            pthread_setspecific(key, block);
            return NULL;
        }
        """,
    )
    run = program.trace()
    assert run.calls["cudaFree"] == 2
    assert_clean(run)


def test_a_late_free_settles_only_its_own_block():
    program = build_main(
        """
        void *lost;
        atexit(release);
        acquire();
        OK(cudaMalloc(&lost, 2 * MIB)); // mark leak
        """,
        before=LATE_FREES,
    )
    leak = one(program.trace().report["leaks"])
    assert (leak["bytes"], leak["until"]) == (2 * MIB, "exit")
    assert leak["site"]["line"] == program.line("leak")


def test_a_real_error_in_an_exit_handler_is_still_an_error():
    program = build_main(
        "acquire(); atexit(twice);",
        before=LATE_FREES + "static void twice(void) { release(); cudaFree(block); }",
    )
    one(program.trace().report["errors"], function="twice", cause="double-free")


def test_a_stripped_program_is_told_that_late_frees_cannot_be_seen():
    report = build_main("atexit(release); acquire();", "stripped", LATE_FREES).trace().report
    assert "frees after it has shut down" in one(report["notes"], kind="blind-spot")["text"]


DRIVER_AT_EXIT = """
    #include <cuda.h>
    static CUcontext context;
    static CUdeviceptr address;
    static void *block;
    static void destroy(void) { OK(cuCtxDestroy(context)); }
    static void release(void) { OK(cuDevicePrimaryCtxRelease(0)); }
    static void use(void) { printf("%d", cuMemAlloc(&address, MIB)); } // mark use
    static void free_late(void) { printf("%d", cuMemFree((CUdeviceptr)block)); }
"""
CREATE = "OK(cuInit(0)); OK(cuCtxCreate(&context, NULL, 0, 0));"
RETAIN = "OK(cuInit(0)); OK(cuDevicePrimaryCtxRetain(&context, 0)); OK(cuCtxSetCurrent(context));"
POP = "OK(cuCtxPopCurrent(&context));"
NO_CONTEXT = ("201", "709")


@pytest.mark.parametrize(
    "body",
    [
        f"atexit(use); atexit(destroy); {CREATE}",
        f"atexit(use); atexit(release); {RETAIN}",
        f"atexit(use); {CREATE} {POP}",
        f"OK(cudaFree(NULL)); atexit(use); atexit(destroy); {POP} {CREATE}",
    ],
    ids=["destroyed", "released", "not current", "beside a runtime"],
)
def test_a_context_that_the_program_itself_gave_up_is_an_error_at_exit_too(body):
    program = build_main(body, "shared" if "cudaFree" in body else "none", DRIVER_AT_EXIT)
    run = program.trace()
    assert run.stdout in NO_CONTEXT
    one(run.report["errors"], line=program.line("use"))
    assert run.report["verdict"] == "problems"


def test_a_context_that_the_runtime_released_at_exit_is_no_error(build_with_lines):
    body = "atexit(use); atexit(free_late); OK(cudaMalloc(&block, MIB));"
    run = build_main(body, build_with_lines, DRIVER_AT_EXIT).trace()
    assert run.stdout.endswith(NO_CONTEXT)
    assert_clean(run)

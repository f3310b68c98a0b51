"""Calls that do not return normally, and cancellations that must wait."""

import re
from pathlib import Path

import harness
import pytest
from harness import MIB, SHIM, build, build_main, one

HERE = Path(__file__).parent
FLAGS = ("-rdynamic", f"-I{HERE}")
NAPPING = {"STANDIN_CALLS": "cuEventSynchronize=2ms"}
LEAVING = """
    #include "coroutine.h"
    #include "inside_call.h"
    #include <pthread.h>
    #include <setjmp.h>
    #include <signal.h>
    #include <string.h>
    void __longjmp_chk(sigjmp_buf, int);
    static const char *way;
    static sigjmp_buf back, inside;
    static ucontext_t earlier;
    static volatile long waits, has_left;
    static cudaEvent_t event;
    static int is(const char *name) { return strcmp(way, name) == 0; }
    static void jump(int number) { siglongjmp(back, 1); }
    static void leave(void) {
        has_left = 1;
        if (is("siglongjmp")) raise(SIGUSR1);
        if (is("longjmp")) longjmp(back, 1);
        if (is("_longjmp")) _longjmp(back, 1);
        if (is("__longjmp_chk")) __longjmp_chk(back, 1);
        if (is("setcontext")) setcontext(&earlier);
        if (is("pthread_exit")) pthread_exit(NULL);
        if (is("pthread_cancel")) pthread_cancel(pthread_self()), pthread_testcancel();
        if (!sigsetjmp(inside, 0))
            siglongjmp(inside, 1);
    }
    /* The dead call's frame lies in an array that is never written. */
    __attribute__((noinline)) static void wait_deep(void) {
        char room[2048];
        __asm__ volatile("" : : "r"(room) : "memory");
        wait_and(event, leave, &waits);
    }
    __attribute__((noinline)) static void call_deeper(void *unused) {
        char untouched[32768];
        void *block;
        int device;
        __asm__ volatile("" : : "r"(untouched) : "memory");
        for (int i = 0; i < 10; i++)
            OK(cudaGetDeviceCount(&device));
        OK(cudaMalloc(&block, MIB)); // mark leak
    }
    static void jump_and_go_on(void) {
        getcontext(&earlier);
        if (!has_left && !sigsetjmp(back, 1))
            wait_deep();
    }
    static void on_fiber(void) {
        jump_and_go_on();
        call_deeper(NULL);
    }
    static void *work(void *unused) {
        pthread_cleanup_push(call_deeper, NULL);
        jump_and_go_on();
        pthread_cleanup_pop(1);
        return NULL;
    }
"""
JUMPS = ["siglongjmp", "longjmp", "_longjmp", "__longjmp_chk", "setcontext", "inside"]


@pytest.mark.parametrize("first", [0, 3], ids=["long way", "short way"])
@pytest.mark.parametrize(
    ("way", "place"),
    [(way, "thread") for way in [*JUMPS, "pthread_exit", "pthread_cancel"]]
    + [(way, "fiber") for way in JUMPS],
)
def test_deeper_calls_count_after_a_call_was_left(way, place, first):
    program = build_main(
        """
        pthread_t thread;
        int device;
        way = argv[1];
        signal(SIGUSR1, jump);
        OK(cudaEventCreate(&event));
        OK(cudaGetDeviceCount(&device));
        for (; waits < atoi(argv[3]); waits++)
            OK(cudaEventSynchronize(event));
        if (strcmp(argv[2], "fiber") == 0)
            run_as_coroutine(on_fiber);
        else
            OK(pthread_create(&thread, NULL, work, NULL) || pthread_join(thread, NULL));
        fprintf(stderr, "waits %ld\\n", waits);
        """,
        before=LEAVING,
        flags=FLAGS,
    )
    run = program.trace(way, place, first, env=NAPPING)
    assert (run.calls["cudaGetDeviceCount"], run.calls["cudaMalloc"]) == (11, 1)
    assert f"waits {run.calls['cudaEventSynchronize']}\n" in run.stderr
    one(run.report["leaks"], bytes=MIB, call="cudaMalloc", line=program.line("leak"))


def test_an_exception_ends_the_call_that_it_passes_through():
    program = build(
        """
        #include <cuda_runtime.h>
        #include <ctime>
        static bool may_throw;
        int nanosleep(const timespec *, timespec *) { return may_throw ? throw 1 : 0; }
        __attribute__((noinline)) static void wait(cudaEvent_t event) {
            char room[2048];
            __asm__ volatile("" : : "r"(room) : "memory");
            for (may_throw = true;;)
                cudaEventSynchronize(event);
        }
        __attribute__((noinline)) static void call_deeper() {
            char untouched[32768];
            int device;
            __asm__ volatile("" : : "r"(untouched) : "memory");
            cudaGetDeviceCount(&device);
        }
        int main() {
            cudaEvent_t event;
            cudaEventCreate(&event);
            for (int i = 0; i < 5; i++)
                try { wait(event); } catch (int) { may_throw = false, call_deeper(); }
        }
        """,
        flags=FLAGS,
        name="throwing.cpp",
    )
    assert program.trace(env=NAPPING).calls["cudaGetDeviceCount"] == 5


@pytest.mark.parametrize("options", ["", "timeline=trace.json", "on_error=print", "nvtx=1"])
def test_a_pending_cancellation_is_not_acted_on_inside_the_shim(options):
    program = build_main(
        """
        pthread_t thread;
        void *result;
        OK(pthread_create(&thread, NULL, work, NULL) || pthread_join(thread, &result));
        OK(cudaDeviceSynchronize());
        printf("%d %d", rounds, result == PTHREAD_CANCELED);
        """,
        before="""
        #include <pthread.h>
        static int rounds;
        static void *work(void *block) {
            pthread_cancel(pthread_self());
            for (; rounds < 3000; rounds++)
                OK(cudaMalloc(&block, KIB) || cudaFree(block));
            EXPECT(101, cudaSetDevice(9));
            rounds++;
            pthread_testcancel();
            return NULL;
        }
        """,
    )
    listener = harness.STANDIN / "libnvtx_listener.so" if "nvtx" in options else None
    env = {"NVTX_INJECTION64_PATH": listener, "STANDIN_NVTX_LOG": "/dev/null"}
    run = program.trace(options=options, env=env)
    assert (run.stdout, run.calls["cudaFree"]) == ("3001 1", 3000)


def test_a_thread_that_exits_with_a_cancellation_pending_leaves_a_report():
    program = build_main(
        "OK(cudaFree(NULL)); pthread_cancel(pthread_self()); exit(3);",
        before="#include <pthread.h>",
    )
    assert program.trace(status=3).report["process"]["ending"] == "exit"


def test_each_cancellation_point_that_the_shim_calls_is_wrapped():
    points = re.compile(
        r"accept|close|connect|creat|f(data)?sync|(clock_nano|nano|u)?sleep|open(at)?|pause|p?poll"
        r"|p?(read|write)v?|p?select|pthread_(join|cond_(timed)?wait)|(recv|send)(msg|from|to)?"
        r"|sem_(timed)?wait|sig(suspend|timedwait|wait)|system|wait(pid|id)?"
    )
    listing = harness.run(["nm", "-D", "--undefined-only", SHIM]).stdout
    called = set(filter(points.fullmatch, re.findall(r" U (\w+)", listing)))
    source = (harness.ROOT / "shim" / "support" / "uncancelled.c").read_text()
    assert called == set(re.findall(r"^WRAP_UNCANCELLED\((\w+)\)", source, re.MULTILINE))


@pytest.mark.parametrize("first", [0, 3], ids=["long way", "short way"])
def test_an_exit_handlers_error_counts_after_an_exit_from_inside_a_call(first):
    program = build_main(
        """
        signal(SIGUSR1, quit);
        OK(cudaEventCreate(&event));
        atexit(free_twice);
        for (; waits < atoi(argv[1]); waits++)
            OK(cudaEventSynchronize(event));
        wait_and(event, interrupt, &waits);
        """,
        before=LEAVING
        + """
        static void quit(int number) { exit(0); }
        static void interrupt(void) { raise(SIGUSR1); }
        static void free_twice(void) {
            void *block;
            OK(cudaEventDestroy(event) || cudaMalloc(&block, MIB) || cudaFree(block));
            cudaFree(block); // mark error
        }
        """,
        flags=FLAGS,
    )
    report = program.trace(first, env=NAPPING).report
    one(report["errors"], cause="double-free", line=program.line("error"))

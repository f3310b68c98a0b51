"""A thread that has used CUDA has an alternate signal stack, which the program cannot see."""

import os
from signal import SIGABRT, SIGSEGV, SIGTERM

import harness
import pytest
from harness import MIB, build_main, one

COMMON = """
    #include <pthread.h>
    #include <signal.h>
    #include <stdint.h>
    #include <string.h>
    #include <sys/syscall.h>
    #include <unistd.h>
    static char own[1 << 16];
    static int descend(volatile char *above) {
        volatile char room[1024] = {*above};
        return descend(room) + room[1];
    }
    static void *use_cuda(void *block) {
        OK(cudaMalloc(&block, MIB)); // mark leak
        return NULL;
    }
    static void *overflow(void *unused) {
        use_cuda(NULL);
        exit(descend(own));
    }
    static void on_thread(void *(*work)(void *)) {
        pthread_t thread;
        OK(pthread_create(&thread, NULL, work, NULL) || pthread_join(thread, NULL));
    }
    static void show(void) {
        stack_t now;
        OK(sigaltstack(NULL, &now));
        printf("%d %d %zu, ", now.ss_flags, now.ss_sp ? 1 + (now.ss_sp == own) : 0, now.ss_size);
    }
"""
OWN_STACK = "OK(sigaltstack(&(stack_t){own, 0, sizeof own}, NULL));"
NO_STACK = "OK(sigaltstack(&(stack_t){.ss_flags = SS_DISABLE}, NULL));"


def program_of(body, more=""):
    return build_main(body, before=COMMON + more)


@pytest.mark.parametrize(
    "body",
    [
        "overflow(NULL);",
        "on_thread(overflow);",
        f"{OWN_STACK} overflow(NULL);",
        f"{OWN_STACK} use_cuda(NULL); {NO_STACK} descend(own);",
    ],
    ids=["main", "thread", "own stack", "own stack withdrawn"],
)
def test_a_stack_overflow_leaves_a_report(body):
    program = program_of(body)
    report = program.trace(status=-SIGSEGV).report
    assert report["process"]["signal"] == SIGSEGV
    one(report["leaks"], bytes=MIB, line=program.line("leak"))


def test_the_program_sees_only_its_own_stack():
    run = program_of(f"use_cuda(NULL); show(); {OWN_STACK} show(); {NO_STACK} show();").trace()
    assert run.stdout == "2 0 0, 0 2 65536, 2 0 0, "


@pytest.mark.parametrize(("options", "flags"), [("", "0"), ("signals=0", "2")])
def test_there_is_none_without_signals(options, flags):
    program = program_of("""
        stack_t now;
        use_cuda(NULL);
        syscall(SYS_sigaltstack, NULL, &now);
        printf("%d", now.ss_flags);
    """)
    assert program.trace(options=options, compare=False).stdout == flags


def test_a_handler_that_asks_for_an_alternate_stack_has_its_usual_room():
    program_of(
        """
        use_cuda(NULL);
        sigaction(SIGUSR1, &(struct sigaction){.sa_handler = fill, .sa_flags = SA_ONSTACK}, NULL);
        raise(SIGUSR1);
        """,
        "static void fill(int n) { char room[4 << 20]; memset(room, n, sizeof room); show(); }",
    ).trace()


def test_a_thread_that_ends_gives_its_stack_back():
    program_of(
        """
        on_thread(use_cuda);
        long before = pages();
        for (int i = 0; i < 200; i++)
            on_thread(use_cuda);
        return (pages() - before) * 4096 > 64 * (long)MIB;
        """,
        """
        static long pages(void) {
            long count;
            FILE *file = fopen("/proc/self/statm", "r");
            return fscanf(file, "%ld", &count), fclose(file), count;
        }
        """,
    ).trace()


# A stack with room for one signal's frame and 2 KiB more, above a guard page.
SMALL_STACK = """
    #include <setjmp.h>
    #include <sys/mman.h>
    static char *small, *reached;
    static size_t size;
    static void measure(int number) { reached = __builtin_frame_address(0); }
    static void handle(int number, void (*handler)(int)) {
        sigaction(number, &(struct sigaction){.sa_handler = handler, .sa_flags = SA_ONSTACK}, NULL);
    }
    static void use_small_stack(char *pages) {
        OK(sigaltstack(&(stack_t){own, 0, sizeof own}, NULL));
        handle(SIGURG, measure);
        raise(SIGURG);
        size = own + sizeof own - reached + 2048;
        small = (char *)((uintptr_t)pages + 8191 & -4096);
        mprotect(small - 4096, 4096, PROT_NONE);
        OK(sigaltstack(&(stack_t){small, 0, size}, NULL));
    }
    static char low[1 << 16];
"""


def small_stack_program(body, more):
    return build_main(body, before=COMMON + SMALL_STACK + more, flags=("-Wl,-z,now",))


@pytest.mark.parametrize(
    ("action", "number"), [("abort();", SIGABRT), ("raise(SIGTERM);", SIGTERM)]
)
@pytest.mark.parametrize(
    "where", ["fail(low);", "on_thread(fail_there);", "char high[1 << 16]; fail(high);"]
)
def test_a_fatal_signal_inside_a_handler_on_a_small_stack(action, number, where):
    program = small_stack_program(
        f"use_cuda(NULL); {where}",
        f"""
        static void give_up(int number) {{ {action} }}
        static void fail(char *pages) {{
            use_small_stack(pages);
            handle(SIGSEGV, give_up);
            *(volatile int *)8 = 0;
        }}
        static void *fail_there(void *unused) {{ fail(low); }}
        """,
    )
    report = program.trace(status=-number).report
    assert report["process"]["signal"] == number
    one(report["leaks"], bytes=MIB, line=program.line("leak"))


def test_a_fatal_signal_delivered_on_a_small_stack():
    body = "use_cuda(NULL); use_small_stack(low); kill(getpid(), SIGTERM);"
    assert small_stack_program(body, "").trace(status=-SIGTERM).report["leaks"]


def test_handlers_still_run_on_a_small_stack_and_see_it():
    program = small_stack_program(
        """
        use_cuda(NULL);
        use_small_stack(low);
        handle(SIGUSR1, look);
        raise(SIGURG);
        raise(SIGUSR1);
        raise(SIGUSR1);
        look(0);
        """,
        """
        static void look(int number) {
            stack_t now;
            sigaltstack(NULL, &now);
            int is_there = (size_t)((char *)&now - small) < size;
            write(1, (char[]){'0' + is_there, '0' + now.ss_flags, '0' + (now.ss_sp == small)}, 3);
        }
        """,
    )
    assert program.trace().stdout == "111" + "111" + "001"


LOCKING = """
    #include <sys/mman.h>
    static pthread_barrier_t barrier;
    static long kib(const char *format) {
        char line[256];
        long value = -1;
        FILE *file = fopen("/proc/self/status", "r");
        while (fgets(line, sizeof line, file))
            sscanf(line, format, &value);
        return fclose(file), value;
    }
    static void *stay(void *uses_cuda) {
        pthread_barrier_wait(&barrier);
        if (uses_cuda)
            OK(cudaFree(NULL));
        pthread_barrier_wait(&barrier);
        pause();
    }
"""


def test_locking_future_memory_locks_no_stack_of_the_shims():
    program = program_of(
        """
        OK(cudaFree(NULL));
        pthread_t thread;
        pthread_barrier_init(&barrier, NULL, 2);
        pthread_create(&thread, NULL, stay, &thread);
        OK(mlockall(MCL_FUTURE));
        pthread_barrier_wait(&barrier);
        pthread_barrier_wait(&barrier);
        printf("%ld", kib("VmLck: %ld"));
        """,
        LOCKING,
    )
    limited = ["prlimit", f"--memlock={8 * MIB}", "setpriv", "--bounding-set=-ipc_lock"]
    command = [*limited[: 4 if os.geteuid() == 0 else 2], program.path]
    run = harness.trace(command, env={"MALLOC_ARENA_MAX": 1}, compare=False)
    assert int(run.stdout) < 2048
    assert run.report["verdict"] == "clean"


def test_only_the_top_of_the_spare_stack_can_be_made_resident():
    program = program_of("""
        stack_t now;
        char line[256], access;
        unsigned long start, end;
        use_cuda(NULL);
        syscall(SYS_sigaltstack, NULL, &now);
        FILE *maps = fopen("/proc/self/maps", "r");
        while (fgets(line, sizeof line, maps) && sscanf(line, "%lx-%lx %c", &start, &end, &access))
            if (start <= (uintptr_t)now.ss_sp && (uintptr_t)now.ss_sp < end && access == '-')
                printf("%lu", (uintptr_t)now.ss_sp + now.ss_size - end);
    """)
    assert int(program.trace(compare=False).stdout) == 128 * 1024


@pytest.mark.parametrize("jump", ["siglongjmp", "__longjmp_chk"])
def test_a_handler_may_jump_out_of_a_small_stack_again_and_again(jump):
    program = small_stack_program(
        "char high[1 << 16]; use_cuda(NULL); use_small_stack(high); provoke();",
        f"""
        void __longjmp_chk(sigjmp_buf, int);
        static sigjmp_buf back;
        static void leave(int number) {{
            write(1, (size_t)((char *)&number - small) < size ? "y" : "n", 1);
            {jump}(back, 1);
        }}
        static void provoke(void) {{
            handle(SIGSEGV, leave);
            for (volatile int i = 0; i < 3; i++)
                if (!sigsetjmp(back, 1))
                    *(volatile int *)8 = 0;
        }}
        """,
    )
    assert program.trace().stdout == "yyy"

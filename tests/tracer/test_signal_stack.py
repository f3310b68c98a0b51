"""A thread that has used CUDA has an alternate signal stack, which the program cannot see."""

from signal import SIGSEGV

import pytest
from harness import MIB, build_main, one

COMMON = """
    #include <pthread.h>
    #include <signal.h>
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

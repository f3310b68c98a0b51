"""Abrupt ends give a report, and change neither the status nor the program's own handlers."""

import resource
from pathlib import Path
from signal import (
    SIGABRT,
    SIGBUS,
    SIGFPE,
    SIGHUP,
    SIGILL,
    SIGINT,
    SIGQUIT,
    SIGSEGV,
    SIGTERM,
    SIGTRAP,
)

import harness
import pytest
from harness import MIB, build_main, one

SETTING = """
    #include <assert.h>
    #include <errno.h>
    #include <pthread.h>
    #include <setjmp.h>
    #include <signal.h>
    #include <string.h>
    #include <sys/mman.h>
    #include <sys/syscall.h>
    #include <sys/time.h>
    #include <sys/wait.h>
    #include <unistd.h>
    #pragma GCC diagnostic ignored "-Wdeprecated-declarations"
    static volatile int zero;
    static void *block;
    static void leak(void) { OK(cudaMalloc(&block, MIB)); } // mark leak
    static void say(const char *text) { write(1, text, strlen(text)); }
    static void note(int number) { say("handled "); }
    static void note_and_exit(int number) { note(number); exit(5); }
    static void note_and_die(int number) { note(number); signal(number, SIG_DFL); raise(number); }
    static void *crash(void *unused) { return *(void **)(long)zero; } // mark crash
"""


def program_of(body, before=""):
    return build_main(body, before=SETTING + before)


def assert_ended(run, program, ending, number=None):
    assert (run.report["process"]["ending"], run.report["process"]["signal"]) == (ending, number)
    one(run.report["leaks"], bytes=MIB, line=program.line("leak"))


FATAL = {
    "abort": ("abort();", SIGABRT),
    "assert": ("assert(zero);", SIGABRT),
    "null": ("crash(NULL);", SIGSEGV),
    "wild jump": ("((void (*)(void))8)();", SIGSEGV),
    "other thread": ("pthread_t t; pthread_create(&t, NULL, crash, NULL); pause();", SIGSEGV),
    "division": ("return argc / zero;", SIGFPE),
    "trap": ("__builtin_trap();", SIGILL),
    "bus": ('return *(char *)mmap(0, 1, PROT_READ, MAP_SHARED, memfd_create("", 0), 0);', SIGBUS),
}
if harness.ARCH == "aarch64":
    del FATAL["division"]  # it gives 0
    FATAL["trap"] = ("__builtin_trap();", SIGTRAP)


@pytest.mark.parametrize("case", FATAL)
def test_a_crash(case):
    statement, number = FATAL[case]
    program = program_of(f'leak(); printf("never flushed"); {statement}')
    assert_ended(program.trace(status=-number), program, "signal", number)


@pytest.mark.parametrize("number", [SIGTERM, SIGINT, SIGHUP, SIGQUIT])
def test_a_signal_from_outside(number):
    program = program_of('leak(); say("ready\\n"); for (;;) pause();')
    with program.start() as process:
        process.read_line()
        process.send(number)
        run = process.finish()
    assert run.status == -number
    assert_ended(run, program, "signal", number)


@pytest.mark.parametrize("call", ["_exit", "_Exit", "quick_exit"])
def test_an_immediate_exit_runs_no_handler_and_flushes_nothing(call):
    program = program_of(f'atexit(abort); leak(); printf("never flushed"); {call}(7);')
    run = program.trace(status=7)
    assert_ended(run, program, "_exit")
    assert run.report["process"]["exit_status"] == 7
    assert "without running its destructors" in run.text


def test_signals_0_leaves_every_signal_alone():
    program = program_of("""
        char command[64];
        leak();
        sprintf(command, "grep SigCgt /proc/%d/status", getpid());
        system(command);
        abort();
    """)
    run = program.trace(options="signals=0", status=-SIGABRT)
    assert (run.reports, run.stderr) == ([], "")


def test_a_core_dump_shows_the_programs_own_frame():
    if Path("/proc/sys/kernel/core_pattern").read_text().strip() != "core":
        pytest.skip("core dumps do not go to the working directory")
    if resource.getrlimit(resource.RLIMIT_CORE)[1] != resource.RLIM_INFINITY:
        pytest.skip("core dumps are limited")
    program = program_of("leak(); crash(NULL);")
    command = ["sh", "-c", 'ulimit -c unlimited; exec "$0"', program.path]
    run = harness.trace(command, status=-SIGSEGV, compare=False)
    (core,) = run.folder.glob("core*")
    with open(core, "rb") as file:
        notes = file.read(MIB)
    core.unlink()
    # NT_PRSTATUS has the instruction pointer at byte 240, and NT_AUXV the entry point.
    status = notes.index(b"\1\0\0\0CORE\0") + 12
    vector = notes.index(b"\6\0\0\0CORE\0") + 12
    words = memoryview(notes[vector : vector + 320]).cast("Q")
    entry = dict(zip(words[::2], words[1::2]))[9]
    linked_entry = int.from_bytes(program.path.read_bytes()[24:32], "little")
    address = int.from_bytes(notes[status + 240 : status + 248], "little") - entry + linked_entry
    place = harness.run(["addr2line", "-e", program.path, hex(address)]).stdout
    assert place.split()[0].endswith(f":{program.line('crash')}")


ONE_SHOT = "&(struct sigaction){.sa_handler = note, .sa_flags = SA_RESETHAND}"
# name: (installing it, provoking it, status)
HANDLERS = {
    "returns": ("signal(SIGTERM, note);", "raise(SIGTERM); raise(SIGTERM);", 0),
    "ignores": ("signal(SIGINT, SIG_IGN);", "raise(SIGINT);", 0),
    "exits": ("signal(SIGTERM, note_and_exit);", "raise(SIGTERM);", 5),
    "raises again": ("signal(SIGTERM, note_and_die);", "raise(SIGTERM);", -SIGTERM),
    "one shot": (f"sigaction(SIGSEGV, {ONE_SHOT}, NULL);", "crash(NULL);", -SIGSEGV),
    "System V": ("sysv_signal(SIGINT, note);", "raise(SIGINT); raise(SIGINT);", -SIGINT),
    "returns into abort": ("signal(SIGABRT, note);", "abort();", -SIGABRT),
    "survives SIGABRT": ("signal(SIGABRT, note);", "raise(SIGABRT);", 0),
    "a vfork child resets it": (
        "signal(SIGABRT, note);",
        "if (!vfork()) { signal(SIGABRT, SIG_DFL); _exit(0); } wait(NULL); abort();",
        -SIGABRT,
    ),
}


@pytest.mark.parametrize("case", HANDLERS)
def test_the_programs_own_handler(case):
    install, provoke, status = HANDLERS[case]
    program = program_of(f"if (argc > 1) leak(); {install} if (argc == 1) leak(); {provoke}")
    for arguments in [(), ("installed after the first call",)]:
        run = program.trace(*arguments, status=status)
        assert_ended(run, program, *(("signal", -status) if status < 0 else ("exit",)))


def test_a_handler_that_recovers_from_a_crash():
    program = program_of(
        "leak(); signal(SIGSEGV, recover); if (!sigsetjmp(back, 1)) crash(NULL);",
        "static sigjmp_buf back; static void recover(int number) { siglongjmp(back, 1); }",
    )
    assert_ended(program.trace(), program, "exit")


@pytest.mark.parametrize(
    "setter", ["signal", "bsd_signal", "sysv_signal", "__sysv_signal", "sigset"]
)
def test_the_program_sees_only_its_own_actions(setter):
    program_of(
        f"""
        leak();
        for (int number = 1; number < 16; number++) {{
            show(number);
            printf("%d", {setter}(number, note) == SIG_DFL);
            show(number);
            printf("%d", {setter}(number, SIG_IGN) == note);
            printf("%d\\n", {setter}(number, SIG_DFL) == SIG_IGN);
            show(number);
        }}
        """,
        """
        sighandler_t bsd_signal(int, sighandler_t);
        static void show(int number) {
            struct sigaction now;
            sigaction(number, NULL, &now);
            now.sa_flags &= SA_RESTART | SA_RESETHAND | SA_NODEFER | SA_SIGINFO | SA_ONSTACK;
            printf(" %d%d %x %d ", now.sa_handler == SIG_DFL, now.sa_handler == note,
                   now.sa_flags, sigismember(&now.sa_mask, number));
        }
        """,
    ).trace()


def test_siginterrupt_still_decides_whether_calls_restart():
    program_of("""
        struct sigaction now;
        leak();
        siginterrupt(SIGINT, 1);
        signal(SIGINT, note);
        sigaction(SIGINT, NULL, &now);
        return (now.sa_flags & SA_RESTART) != 0;
    """).trace()


def test_called_as_another_handlers_predecessor_the_shim_does_nothing():
    program = program_of(
        """
        leak();
        syscall(SYS_rt_sigaction, SIGTERM, NULL, earlier, 8);
        signal(SIGTERM, chain);
        raise(SIGTERM);
        """,
        """
        static void (*earlier[4])(int, void *, void *);
        static void chain(int number) {
            if (earlier[0])
                earlier[0](number, NULL, NULL);
        }
        """,
    )
    assert_ended(program.trace(), program, "exit")


def test_a_signal_on_its_way_to_a_handler_is_not_lost_when_the_default_is_set():
    """The raw call puts back the action that the kernel had chosen for such a signal."""
    program = program_of(
        """
        void *chosen[4];
        leak();
        signal(SIGTERM, count);
        syscall(SYS_rt_sigaction, SIGTERM, NULL, chosen, 8);
        signal(SIGTERM, SIG_DFL);
        syscall(SYS_rt_sigaction, SIGTERM, chosen, NULL, 8);
        raise(SIGTERM);
        return handled != 1;
        """,
        """
        static volatile sig_atomic_t handled;
        static void count(int number) { handled++; }
        """,
    )
    assert_ended(program.trace(), program, "exit")


def test_a_crash_inside_malloc_with_its_lock_held():
    program = program_of(
        """
        pthread_t thread; /* malloc takes no lock while there is one thread */
        pthread_create(&thread, NULL, (void *(*)(void *))pause, NULL);
        leak();
        size_t *volatile last = malloc(100000);
        memset(last, 0xff, 100000 + 32);
        return malloc(100000) != NULL;
        """
    )
    run = program.trace(status=-SIGABRT)
    assert "corrupted" in run.stderr
    assert_ended(run, program, "signal", SIGABRT)


def test_the_report_calls_no_allocator_of_the_programs():
    program = program_of(
        "leak(); broken = 1; abort();",
        """
        static volatile int broken;
        void *__libc_malloc(size_t), *__libc_calloc(size_t, size_t);
        void *__libc_realloc(void *, size_t);
        static void check(void) { if (broken) syscall(SYS_exit_group, 88); }
        void *malloc(size_t size) { check(); return __libc_malloc(size); }
        void *calloc(size_t count, size_t size) { check(); return __libc_calloc(count, size); }
        void *realloc(void *old, size_t size) { check(); return __libc_realloc(old, size); }
        """,
    )
    assert_ended(program.trace(status=-SIGABRT), program, "signal", SIGABRT)


def test_a_stack_overflow_keeps_its_status_and_is_reported_on_an_alternate_stack():
    program = program_of(
        """
        static char spare[64 * KIB];
        if (argc > 1)
            sigaltstack(&(stack_t){.ss_sp = spare, .ss_size = sizeof spare}, NULL);
        setrlimit(RLIMIT_STACK, &(struct rlimit){MIB, MIB});
        leak();
        return descend(0);
        """,
        "#include <sys/resource.h>\nstatic int descend(int n) { return descend(n + 1) + zero; }",
    )
    program.trace(status=-SIGSEGV)
    assert_ended(program.trace("alternate", status=-SIGSEGV), program, "signal", SIGSEGV)


@pytest.mark.parametrize(
    ("install", "provoke", "status"),
    [
        ("", "raise(SIGTERM)", -SIGTERM),
        ("", "crash(NULL)", -SIGSEGV),
        ("signal(SIGTERM, _exit);", "raise(SIGTERM)", SIGTERM),
        ("signal(SIGTERM, exit);", "raise(SIGTERM)", SIGTERM),
        ("signal(SIGTERM, exit); atexit(release);", "raise(SIGTERM)", SIGTERM),
    ],
    ids=["signal", "crash", "handler calls _exit", "handler calls exit", "and that calls CUDA"],
)
def test_an_end_inside_the_shim_with_its_locks_held(install, provoke, status):
    program = build_main(
        f"""
        OK(cudaFree(NULL));
        {install}
        countdown = atoi(argv[1]);
        for (;;)
            OK(cudaMalloc(&block, 1));
        """,
        before=SETTING
        + f"""
        #include "shim_mappings.h"
        static int countdown;
        static void release(void) {{ OK(cudaFree(NULL)); OK(cudaMalloc(&block, 1)); say("done"); }}
        static bool on_shim_mapping(void) {{
            if (--countdown == 0)
                {provoke};
            return true;
        }}
        """,
        flags=("-rdynamic", f"-I{Path(__file__).parent}"),
    )
    for mapping in range(1, 5):
        run = program.start(mapping).finish()
        assert run.status == status
        assert run.calls["cudaFree"] == 1
        assert run.stdout == ("done" if "release" in install else "")


def test_a_forked_child_dies_of_a_signal_in_silence():
    program = program_of("""
        int status;
        leak();
        if (!fork())
            raise(SIGTERM);
        wait(&status);
        printf("%d", status);
    """)
    run = program.trace()
    assert run.stdout == str(int(SIGTERM))
    assert_ended(run, program, "exit")

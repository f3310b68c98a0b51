"""Without the tracer, no thread runs after the exit handlers. The report gives them that time."""

from pathlib import Path

import pytest
from harness import MIB, build_main, one

WORKER = """
    #include "shim_mappings.h"
    #include <pthread.h>
    #include <semaphore.h>
    #include <signal.h>
    static sem_t go;
    static volatile int is_over;
    __attribute__((destructor)) static void end(void) { is_over = 1; }
    static void ignore(int number) {}
    static void again(int number) { signal(number, SIG_DFL); raise(number); }
    static bool on_shim_mapping(void) {
        if (is_over == 1) {
            is_over = 2;
            sem_post(&go);
            write(2, "released\\n", 9);
            usleep(200000);
        }
        return true;
    }
    static void *work(void *how) {
        while (sem_wait(&go)) {}
        if (!strcmp(how, "handled-abort"))
            signal(SIGABRT, ignore);
        if (!strcmp(how, "handled-crash"))
            signal(SIGSEGV, again);
        if (strstr(how, "abort"))
            abort();
        if (!strcmp(how, "exit"))
            exit(5);
        if (!strcmp(how, "_exit"))
            _exit(5);
        return *(void *volatile *)8;
    }
"""
MAIN = """
    pthread_t worker;
    void *block;
    OK(sem_init(&go, 0, 0) || pthread_create(&worker, NULL, work, argv[1]));
    OK(cudaMalloc(&block, MIB));
    printf("done");
    if (argc > 2) {
        fflush(stdout);
        end();
        _exit(3);
    }
    return 3;
"""


@pytest.mark.parametrize("ending", [(), ("at-once",)], ids=["return", "_exit"])
@pytest.mark.parametrize(
    "how", ["crash", "abort", "handled-crash", "handled-abort", "exit", "_exit"]
)
def test_a_thread_that_ends_the_process_during_the_report_changes_nothing(how, ending):
    made = build_main(MAIN, before=WORKER, flags=("-rdynamic", f"-I{Path(__file__).parent}"))
    run = made.trace(how, *ending, status=3)
    assert "released" in run.stderr
    assert (run.stdout, run.report["process"]["exit_status"]) == ("done", 3)
    one(run.report["leaks"], bytes=MIB)

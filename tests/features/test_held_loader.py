"""A signal that arrives while another thread holds the loader's list of objects.

A callback of dl_iterate_phdr may wait for the interrupted thread: one in Python needs the GIL.
"""

from signal import SIGKILL, SIGTERM

import pytest
from harness import build_main, one

HOLDER = """
    #include <link.h>
    #include <pthread.h>
    #include <semaphore.h>
    #include <signal.h>
    #include <string.h>
    #include <sys/syscall.h>
    #include <unistd.h>
    static sem_t held, handled;
    static void note(int number) { sem_post(&handled); }
    static int visit(struct dl_phdr_info *object, size_t size, void *meanwhile) {
        sem_post(&held);
        ((void (*)(void))meanwhile)();
        return 1;
    }
    static void *walk(void *meanwhile) { dl_iterate_phdr(visit, meanwhile); return NULL; }
    static pthread_t hold_loader(void (*meanwhile)(void)) {
        pthread_t thread;
        pthread_create(&thread, NULL, walk, meanwhile);
        sem_wait(&held);
        return thread;
    }
"""


def test_the_programs_handler_of_sigterm_runs_and_the_stall_is_saved():
    program = build_main(
        """
        pthread_t thread;
        signal(SIGTERM, note);
        pthread_create(&thread, NULL, stall, NULL);
        do {
            thread = hold_loader(await_handler);
            raise(SIGTERM);
            pthread_join(thread, NULL);
            write(1, "handled\\n", 8);
        } while (usleep(300000) == 0);
        """,
        before=HOLDER
        + """
        KERNEL(spin)
        static void *stall(void *unused) {
            OK(LAUNCH(spin, 0));
            OK(cudaDeviceSynchronize()); // mark wait
            return NULL;
        }
        static void await_handler(void) {
            if (sem_timedwait(&handled, &(struct timespec){time(NULL) + 60}) != 0)
                syscall(SYS_exit_group, 1);
        }
        """,
    )
    with program.start(env={"STANDIN_KERNELS": "spin=hang"}) as process:
        while not any(saved["stalls"] for saved in process.reports()):
            assert process.read_line() == "handled"
        assert process.read_line() == "handled"
        (saved,) = process.reports()
    one(saved["threads"], line=program.line("wait"))


@pytest.mark.parametrize(
    ("holder", "ending", "status"),
    [
        ("takes signals", "raise", -SIGTERM),
        ("blocks signals", "raise", -SIGKILL),
        ("takes signals", "abort", -SIGKILL),
    ],
)
def test_a_process_that_is_due_to_die_does_so_though_its_report_hangs(holder, ending, status):
    program = build_main(
        """
        OK(cudaFree(NULL));
        signal(SIGABRT, note);
        blocks_signals = strcmp(argv[1], "blocks signals") == 0;
        fires_last_resort = blocks_signals || strcmp(argv[2], "abort") == 0;
        hold_loader(hurry_timer);
        if (strcmp(argv[2], "abort") == 0)
            abort();
        raise(SIGTERM);
        """,
        before=HOLDER
        + """
        static int blocks_signals, fires_last_resort;
        /* Fires one of the shim's timers early, so that the test need not wait for it. */
        static void hurry_timer(void) {
            sigset_t all;
            sigfillset(&all);
            if (blocks_signals)
                pthread_sigmask(SIG_BLOCK, &all, NULL);
            for (int timer = 0;; timer = (timer + 1) % 4, usleep(10000)) {
                struct itimerspec left, now = {.it_value.tv_nsec = 1};
                if (syscall(SYS_timer_gettime, timer, &left) == 0 && left.it_value.tv_sec &&
                    (left.it_value.tv_sec > 15) == fires_last_resort)
                    syscall(SYS_timer_settime, timer, 0, &now, NULL);
            }
        }
        """,
    )
    assert program.trace(holder, ending, status=status, compare=False).reports == []

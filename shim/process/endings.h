/* When reports are written. Every way a process can end leads here, and to one final report. */
#pragma once

#include "collect/collect.h"

#include <signal.h>

/* At start-up: watches for forks and the ordinary exits. */
void exits_watch(void);
/* After a context was opened: arranges to read the GPU's figures at exit, before CUDA's own
 * exit handlers tear it down. */
void exits_watch_cuda(void);

/* Starts the thread behind `interval`, `signal`, `stall` and `metrics`, if any is set. It makes no
 * CUDA call, so it works while the program hangs in one. */
void snapshots_start(void);
/* For a rank of a job: its launcher sends SIGINT or SIGTERM, and then SIGKILL. */
void snapshots_watch_interrupts(void);
/* Saves the threads' stacks before the program handles such a signal. Takes 0.25 s at most. */
void snapshots_note_interrupt(const void *context);

enum publication { NOT_PUBLISHED, PUBLISHED, PUBLISHED_FAILING };

/* Whether this process has used CUDA, and is no vfork child of the one that has. */
bool is_traced_process(void);

/* Call report_now() or the functions after it instead. Does nothing after the final report. */
enum publication report_publish(const struct ending *ending);

/* After an exec that failed: takes back the report that was written for it. */
void report_withdraw(bool was_shown);

/* Writes a report from ordinary code. A fatal signal that arrives meanwhile waits for it. */
enum publication report_now(const struct ending *ending);

/* Prints an error or a fault that was not seen before, and aborts, if the options ask for it. */
void report_new_failure(const struct failure *error, const struct fault *fault);

/* In the handler of a SIGTERM: a program that hangs in CUDA may not end before SIGKILL follows.
 * The program may also live on, so no watchdog ends this report: it waits for no lock without
 * limit. */
void report_before_kill(const void *context);

/* After the program's handler of SIGABRT has returned: abort() would now raise the signal again,
 * with the default action. */
void report_if_in_abort(const void *context);

/* Writes the final report. Returns the status to exit with, which the gate may have changed. */
int report_exit(struct ending ending);

/* For _exit() from that address: the pid of the launcher that had this worker end itself, or 0. */
int dismissing_launcher(int status, const void *caller);

/* Writes the final report from a signal handler, then lets the signal do what it would have. */
void report_fatal_signal(int number, siginfo_t *details, void *context);

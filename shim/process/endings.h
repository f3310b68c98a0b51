/* Every way a process can end leads here, and to one final report. */
#pragma once

#include "process/publish.h"

#include <signal.h>

/* Writes a report from ordinary code. A fatal signal that arrives meanwhile waits for it. */
enum publication report_now(const struct ending *ending);

/* Prints an error or a fault that was not seen before, and aborts, if the options ask for it. */
void report_new_failure(const struct failure *error, const struct fault *fault);

/* Writes the final report. Returns the status to exit with, which the gate may have changed. */
int report_exit(struct ending ending);

/* Writes the final report from a signal handler, then lets the signal do what it would have. */
void report_fatal_signal(int number, siginfo_t *details, void *context);

/* The same, for an abort() that will raise its signal again where the shim cannot catch it. */
void report_abort(void);

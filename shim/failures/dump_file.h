/* The file that the driver writes a GPU core dump to. After a fault it writes that, and then calls
 * abort() on a thread of its own. */
#pragma once

#include "base/common.h"

/* Before a context is made, since only later contexts are dumped. Acts on the options, and learns
 * of a dump that the user has asked the driver for. */
void dump_file_prepare(void);
/* Whether a fault will give a dump. */
extern bool dump_is_expected;
/* Why on_fault=dump has no effect, or NULL. */
const char *dump_file_problem(void);

/* Before an exit, which the program can reach while its fault is being dumped. Usually the driver's
 * abort() then ends the process in here. Returns true if that abort() is still owed for a dump that
 * the shim has enabled, which may have hidden the fault from the program. */
bool dump_file_await(void);

struct dump_file {
    const char *path; /* NULL if this process has no dump */
    int64_t begun_ns; /* by clock_ns(); never later than the truth */
};
struct dump_file dump_file_find(bool is_aborting);

/* After the last report. Removes the dump, or returns where it is kept. */
const char *dump_file_finish(bool is_aborting);
/* After an exec that failed: the driver still writes to the folder that was removed for it. */
void dump_file_resume(void);

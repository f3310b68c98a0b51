/* Predicts whether an exec will work: the report comes first, and printed text cannot be undone. */
#pragma once

enum outlook {
    EXEC_WILL_FAIL,
    EXEC_MAY_FAIL, /* a format that only some kernels are set up to run */
    EXEC_SHOULD_WORK,
};

enum outlook outlook_for_path(const char *path);
/* For execvp and its relatives, which search PATH and run an unknown format with the shell. */
enum outlook outlook_for_name(const char *name);

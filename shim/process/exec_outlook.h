/* Whether an exec will work. Its report must be written first, and text cannot be taken back. */
#pragma once

enum outlook {
    EXEC_WILL_FAIL,
    EXEC_MAY_FAIL, /* a format that only some kernels are set up to run */
    EXEC_SHOULD_WORK,
};

enum outlook outlook_for_path(const char *path);
/* For the forms that search PATH, and give to the shell what the kernel refuses. */
enum outlook outlook_for_name(const char *name);

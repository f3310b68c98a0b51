/* Running the user's command as if nothing stood between it and the shell. */
#pragma once

#include <stdbool.h>

struct outcome {
    int start_error; /* errno, if it never ran */
    int status, signal;
};

/* Passes on every signal meant for the command until it ends. `preload` may be NULL. */
struct outcome run_child(char *const *words, const char *preload);

/* The status to exit with; or, if a signal ended the command, ends this process by it too. */
int imitate(struct outcome outcome);

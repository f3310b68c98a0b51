/* The command's own messages on standard error, and the writing of its results. */
#pragma once

#include "base/text.h"

/* The exit status of fail(). */
extern int trouble_status;

/* One line. Control characters in the arguments are shown as \xNN. */
PRINTF_LIKE(1) void say(const char *format, ...);
PRINTF_LIKE(1) _Noreturn void fail(const char *format, ...);
_Noreturn void fail_for_memory(void);

/* Replaces the file whole, or leaves it as it was. Says why when it fails. */
bool save_text(const char *path, const struct text *text);

/* To the file, or to standard output for NULL and "-". Ends the command when it fails. */
void deliver_text(const char *path, const struct text *text);

bool wants_colour(int file);

/* A counter that shows on a terminal once the work has taken a while. */
void show_progress(size_t done, size_t total);
void clear_progress(void);

/* The steps from a file to a report. */
#pragma once

#include "base/text.h"
#include "report/report.h"

#include <jansson.h>

/* Reads what should be a JSON object from a file, or from standard input for "-", and drops any
 * byte order mark. Returns what is wrong, or NULL. */
const char *read_source(const char *path, struct text *source);

/* A thread has one tree at a time. Drop it even if it is NULL. */
json_t *tree_parse(const char *source, size_t length, json_error_t *error);
void tree_drop(json_t *root);
/* Frees the calling thread's buffer. */
void tree_forget_thread(void);

/* Reads one JSON report into the arena. Missing fields are unknown or empty, and fields from later
 * releases are ignored. Returns what is wrong with the file, or NULL. */
const char *report_read(struct arena *arena, const char *path, struct report *report);

/* `problem` says what is wrong with the file, or is NULL. Both are gone after the call. */
typedef void report_taker(size_t index, struct report *report, const char *problem, void *context);
/* Calls `take` for one file at a time, from any thread. */
void read_in_order(text_list paths, report_taker *take, void *context);

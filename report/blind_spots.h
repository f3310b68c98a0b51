/* What keeps a report without problems from being clean. */
#pragma once

#include "report/report.h"

/* The command that `cudatrace run` ran failed, though no process of the report did. */
#define COMMAND_FAILED "command-failed"
#define MISSING_RANKS "missing-ranks"

static inline bool is_blind_spot(const struct note_row *note) {
    return note->kind == NOTE_BLIND_SPOT;
}

/* "ended by SIGTERM" or "exited with status 3". NULL for a success, or if neither is known. */
const char *describe_failure(struct arena *arena, int64_t signal, int64_t exit_status);

/* Whether the process ended by a signal, or with a status other than 0. */
bool has_failed(const struct process_row *process);
/* Whether the note tells of such a failure. */
bool is_about_an_ending(const struct note_row *note);

/* Notes each process that did not end well, in place of any earlier such notes. */
void note_endings(struct arena *arena, struct report *report, bool has_problems);

/* Adds a blind spot if a value from a later release might have changed the verdict. */
void note_foreign_values(struct arena *arena, struct report *report);

/* Only a blind spot has a name. */
PRINTF_LIKE(5)
void report_add_note(struct arena *arena, struct report *report, enum note_kind kind,
                     const char *name, const char *format, ...);
void remove_notes(struct report *report, const char *name);

/* Blind spots that the report's own suppressions match become notes of the kind "accepted". */
void accept_blind_spots(struct report *report);

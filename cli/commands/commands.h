/* Subcommands and their options. One table drives both parsing and --help. */
#pragma once

#include "base/arena.h"

struct flag {
    const char *name;
    char letter;       /* or 0 */
    const char *value; /* its name in the help, or NULL; in brackets, as "[=WHAT]", if optional */
    const char *help;
};

struct arguments {
    const struct command *command;
    int count;
    char **words;
    const struct flag *flag; /* the one just read, and its value */
    const char *value;
};

struct command {
    const char *name, *summary, *usage, *description;
    const struct flag *flags;
    size_t flag_count;
    bool stops_at_operand; /* what follows belongs to another program */
    int (*perform)(struct arena *arena, struct arguments *arguments);
};

extern const struct command run_command, report_command, diff_command, html_command, top_command,
    devices_command;

/* The index of the next flag given. At the end it is -1, and `words` holds only the operands.
 * Answers --help, and refuses mistakes. */
int next_flag(struct arguments *arguments);

/* The value of the flag just read, within the bounds of the shim's option of that kind. */
size_t flag_rows(const struct arguments *arguments);
int flag_exit_status(const struct arguments *arguments);

PRINTF_LIKE(2)
_Noreturn void fail_usage(const struct arguments *arguments, const char *format, ...);

void write_help(const struct command *command);

/* The exit status that --exitcode gives for the report. Prints the reason if the report itself
 * shows no problem. */
struct report;
int gate_status(struct arena *arena, const struct report *report, int exitcode);

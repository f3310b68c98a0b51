/* CUDATRACE_OPTIONS. One table in options.c drives parsing, defaults and help. */
#pragma once

#include "base/output_file.h"
#include "base/text.h"

enum timing { TIMING_SAMPLE, TIMING_ALL, TIMING_OFF };

struct options {
    int help;
    char log[PATH_SIZE], json[PATH_SIZE];
    int timing;
    int nvtx;
    int rows;
};
extern struct options options;

/* Sets the defaults, then applies `source`. Each mistake adds one line to `complaints`. */
void options_parse(struct options *parsed, const char *source, struct text *complaints);
void options_help(struct text *out);

/* The text report. Every name and path passes through printable() on its way out. */
#pragma once

#include "base/text.h"
#include "report/report.h"

struct text_style {
    size_t most_rows; /* in each list */
    bool colour;
};

void report_write_text(struct text *out, const struct report *report, struct text_style style);
/* The first fault or error alone, as it happens. */
void report_write_failure(struct text *out, const struct report *report, struct text_style style);

/* The rest is shared by the files of this folder, and by the command's own listings. */

struct writer {
    struct text *out;
    const struct report *report;
    struct text_style style;
};

enum { NAME_WIDTH = 90, SENTENCE_WIDTH = 600 };

const char *shown(const struct writer *writer, const char *name);
const char *shown_sentence(const struct writer *writer, const char *sentence);

/* "relax" for "void relax<float>(float*, int)". */
const char *short_function_name(struct arena *arena, const char *name);

/* A kernel's whole name if it fits, or else its short one. */
const char *kernel_title(const struct writer *writer, const char *name, size_t width);

/* "step  solver.cu:52", or what is known instead. */
const char *describe_frame(const struct writer *writer, const struct frame *frame);

enum tone { TONE_PLAIN, TONE_BAD, TONE_GOOD };
void write_emphasised(const struct writer *writer, enum tone tone, const char *text);
void write_heading(const struct writer *writer, const char *title);

/* The site after `label`, and up to `most_frames - 1` of the user's frames that called it. */
void write_location(const struct writer *writer, const char *label, const struct location *at,
                    size_t most_frames);

/* Whether row `index` of `count` fits; says how many do not, at the first that does not. */
bool row_fits(const struct writer *writer, size_t index, size_t count);

/* Breaks a paragraph at spaces. */
void write_wrapped(const struct writer *writer, const char *indent, const char *paragraph);

/* "rank 3", or "pid 4121". */
const char *process_label(const struct writer *writer, const struct process_row *process);
/* " [ranks 0-3]" for a row of a merged report; "" otherwise. */
const char *which_processes(const struct writer *writer, integer_list indices);

/* "7.00 MiB of device memory in 7 blocks", or "3 streams". */
const char *describe_amount(const struct writer *writer, const char *kind, int64_t bytes,
                            int64_t count);

void write_error(const struct writer *writer, const struct error_row *error);
/* "cuBLAS for PyTorch", or whichever of the two acted. NULL if the program did so itself. */
const char *describe_via(const struct writer *writer, const struct leak_row *row);
void write_leak(const struct writer *writer, const struct leak_row *leak);

void write_failures(const struct writer *writer);
void write_leaks(const struct writer *writer);
void write_memory(const struct writer *writer);
void write_advice(const struct writer *writer);
void write_times(const struct writer *writer);
void write_activity(const struct writer *writer);
void write_processes(const struct writer *writer);

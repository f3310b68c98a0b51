/* The pieces that the page's sections are made of, and the sections. */
#pragma once

#include "report/text/writer.h"

/* Adds the pattern, which is a literal, with each {} replaced by the next string as plain text.
 * Nothing from a report reaches the page by another way. */
#define MARKUP(writer, pattern, ...) \
    add_markup(writer, "" pattern, (const char *[]){NULL, ##__VA_ARGS__} + 1)
void add_markup(const struct writer *writer, const char *pattern, const char *const *values);

/* Figures as lasting strings. */
const char *as_integer(const struct writer *writer, int64_t value);
const char *as_decimal(const struct writer *writer, double value);
const char *as_count(const struct writer *writer, int64_t count);
const char *as_bytes(const struct writer *writer, int64_t bytes);
const char *as_duration(const struct writer *writer, int64_t nanoseconds);

/* From 0 to 100. */
double percentage(double part, double whole);

void open_section(const struct writer *writer, const char *id, const char *title);
void close_section(const struct writer *writer);

/* Writes the first rows, folds the next away, and counts those beyond the limit. */
typedef void row_writer(const struct writer *writer, const void *row);
void add_rows(const struct writer *writer, const void *rows, size_t count, size_t row_size,
              row_writer *write_row);
#define ADD_ROWS(writer, list, write_row) \
    add_rows(writer, (list).items, (list).count, sizeof *(list).items, write_row)
void add_omitted(const struct writer *writer, size_t count);

/* The site, which opens to the whole stack. */
void add_location(const struct writer *writer, const char *label, const struct location *at);

/* A tag that names the row's processes, in a merged report. */
void add_processes(const struct writer *writer, integer_list indices);

/* Takes a struct leak_row. */
void add_blocks(const struct writer *writer, const void *row);

/* One owner has one colour throughout the page. */
const char *owner_class(const struct writer *writer, const char *owner);

void add_ranks(const struct writer *writer);
void add_problems(const struct writer *writer);
void add_advice(const struct writer *writer);
void add_memory(const struct writer *writer);
void add_chart(const struct writer *writer, const struct device_row *device);
void add_flame_graph(const struct writer *writer, const struct device_row *device);
void add_times(const struct writer *writer);

/* Whether the error is a lack of memory on this device. */
bool ran_out_on(const struct error_row *error, const struct device_row *device);

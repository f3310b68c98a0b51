/* What the page's files share. */
#pragma once

#include "report/view/view.h"

struct page {
    struct text *out;
    struct view view; /* has every row, since the page puts them in its own order */
    size_t most_rows;
};

/* Adds the pattern, which is a literal, with each {} replaced by the next string as plain text.
 * Nothing from a report reaches the page but through this or add_escaped(). */
#define MARKUP(page, pattern, ...) \
    add_markup(page, "" pattern, (const char *[]){NULL, ##__VA_ARGS__} + 1)
void add_markup(const struct page *page, const char *pattern, const char *const *values);
void add_escaped(struct text *out, const char *text);

/* These format a figure as a string that lasts as long as the page. */
const char *as_integer(const struct page *page, int64_t value);
const char *as_decimal(const struct page *page, double value);

/* From 0 to 100. */
double percentage(double part, double whole);

/* One holder has one colour throughout the page. */
const char *holder_class(const struct page *page, const char *name);

void add_rows(const struct page *page, const struct section *section);
void add_row(const struct page *page, const struct row *row);
void add_omitted(const struct page *page, size_t count);

void add_ranks(const struct page *page);
void add_chart(const struct page *page, const struct device_row *device);
/* The busy share over the run, and flame graphs of the lines' times. */
void add_time_drawings(const struct page *page);

/* Each row's `bytes` is its amount. */
typedef struct figure amount_format(int64_t amount);
void add_flame_graph(const struct page *page, const char *title, leak_list rows,
                     int64_t omitted_bytes, amount_format *format);

/* A report as titled sections of rows. The text and the page only draw it, and escape its texts. */
#pragma once

#include "report/names.h"

enum form {
    FORM_ITEM,     /* the label stands out, and the text follows it on one line */
    FORM_SENTENCE, /* a paragraph, after any label */
    FORM_TERM,     /* the label in a column of its own */
    FORM_PLACE,    /* the label, then `at` */
    FORM_FIGURES,  /* a line of a table: the label and text, then `cells` */
    FORM_LIST,     /* a section within a row */
};

enum { MOST_COLUMNS = 4, FIRST_COLUMN_WIDTH = 56, ITEMS_IN_VIEW = 3 };

/* "ranks 0-3". The text is NULL unless the report has several processes. */
struct process_tag {
    const char *text;
    bool are_few;
    const char *names; /* the text as a sentence's subject */
};

struct row {
    enum form form;
    const char *label, *text, *alarm;
    struct process_tag processes;
    const struct location *at;
    bool with_callers;
    bool is_minor; /* the short text leaves it out */
    const char *cells[MOST_COLUMNS];
    struct section *list;
    LIST(struct row) details;
    /* For the page's own drawings. */
    const struct device_row *device; /* gets charts */
    bool is_charted;                 /* those charts show it already */
    const char *warning;             /* marks the row, and puts it first */
    const char *kernel;              /* the whole name behind the label */
    int64_t bar;                     /* drawn to scale in a table */
    size_t group;                    /* an index into the table's groups */
};

struct table {
    const char *columns[MOST_COLUMNS + 1]; /* ended by NULL, as the groups are */
    int widths[MOST_COLUMNS];
    const char *groups[3]; /* the page gives each a heading and a limit of its own */
};

enum section_kind {
    SECTION_PLAIN,
    SECTION_PROBLEMS,
    SECTION_BULLETS,
    SECTION_FOLDED,    /* folded on the page, and left out of the text */
    SECTION_PROCESSES, /* the page adds its bars and its table of processes */
};

struct section {
    const char *id, *title;
    enum section_kind kind;
    const struct table *table;
    const char *total; /* the page puts it beside the title */
    LIST(struct row) rows;
    size_t omitted;           /* rows beyond the limit */
    LIST(struct row) remarks; /* they follow the rows, and are never left out */
};

enum tone { TONE_PLAIN, TONE_BAD, TONE_GOOD };

struct view {
    struct arena *arena;
    const struct report *report;
    size_t most_rows; /* in each section */
    const char *title;
    const char *conclusion; /* "2 things to fix", which ends the title's line; or NULL */
    const char *verdict;    /* a line of its own below the title, or NULL */
    enum tone tone;
    LIST(struct row) items;    /* the first things to fix, numbered */
    LIST(struct row) caveats;  /* what was not seen */
    LIST(struct row) overview; /* the job's main figures */
    LIST(struct section *) sections;
};

struct view view_of(struct arena *arena, const struct report *report, size_t most_rows);

static inline bool is_empty(const struct section *section) {
    return section->rows.count + section->remarks.count == 0;
}

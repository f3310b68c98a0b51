/* The program's own NVTX ranges: how long each was open, and what work it gave the GPU. */
#pragma once

#include "record/work.h"

/* One for each name. */
struct range {
    const char *name;
    atomic_int_least64_t count, host_ns;
};

/* What was given to the GPU while a range was open, however deeply. */
struct range_work {
    struct range_work_key {
        const struct range *range;
        const struct work *work;
    } key;
    atomic_int_least64_t calls;
};
extern const struct intern_table range_table, range_work_table;

/* A permanent copy of a range's name, or NULL once the table is full. */
const char *range_name(const char *text);

/* Each domain nests by itself. A range without a name is not counted. Both return the level. */
int program_ranges_push(const void *domain, const char *lasting_name);
int program_ranges_pop(const void *domain);

/* Started ranges may overlap in any way. Starting one returns `id`. */
uint64_t program_ranges_start(uint64_t id, const char *lasting_name);
void program_ranges_end(uint64_t id);

void program_ranges_note_forward_pass(void);
void program_ranges_note_work(const struct work *work, bool is_backward);

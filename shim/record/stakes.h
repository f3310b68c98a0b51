/* Host time that a slow habit has cost, by call site. */
#pragma once

#include "stack/stack.h"

enum habit {
    HABIT_PAGEABLE_COPY,
    HABIT_TINY_COPIES,
    HABIT_COPY_WAITS,
    HABIT_SYNC_PER_LAUNCH,
    SITE_HABIT_COUNT,
    /* The ledger's groups keep these. */
    HABIT_ALLOCATION_IN_LOOP = SITE_HABIT_COUNT,
    HABIT_POOL_RELEASES,
    HABIT_COUNT,
};

struct stake {
    atomic_int_least64_t calls, host_ns;
};

struct call_site {
    struct call_site_key {
        const struct stack *stack;
        const char *call; /* its symbol */
    } key;
    atomic_int_least64_t calls;
    struct stake stakes[SITE_HABIT_COUNT];
};

/* NULL once the table is full. */
struct call_site *call_site_at(struct call_site_key key);
struct call_site *call_sites_first(void);

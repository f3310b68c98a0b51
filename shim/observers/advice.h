/* Spots slow habits in calls that have succeeded. The host time is charged when the outermost
 * call ends; docs/reading-a-report.md states the rules. */
#pragma once

#include "record/call.h"

struct copy_traits {
    size_t bytes;
    bool stays_on_device, is_pageable, may_wait;
};
void habits_note_copy(struct call *call, struct copy_traits copy);

static inline void habits_note_launch(struct thread *thread) {
    thread->recent.launches++;
    thread->recent.last_was_tiny_copy = false;
}

void habits_note_wait(struct call *call);

/* `group` may be NULL, and `pool` is unless the program chose one. */
void habits_note_allocation(struct call *call, struct group *group, CUmemoryPool pool);
void habits_note_free(struct call *call, struct group *group);

void habits_charge(const struct claim *claim, int64_t host_ns);

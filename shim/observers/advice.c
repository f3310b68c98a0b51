#include "observers/advice.h"

#include "base/clock.h"
#include "gpu/pools.h"

enum { LARGEST_TINY_COPY = 4096, SMALLEST_COPY_WORTH_PINNING = 256 * 1024 };
/* Slower than any copy that did not wait: 2 GB/s after a fixed start. */
static const int64_t COPY_START = 50 * MICROSECOND, COPY_BYTES_PER_NS = 2;
/* A wait lasts as long as its kernel, but leaving it out saves only the GPU's idle gap. */
static const int64_t IDLE_GAP = 10 * MICROSECOND;

/* Inside a library's call, the host time is not this call's alone. */
static bool is_whole_call(const struct call *call) {
    return call->recorded && call->outermost->function->family == call->function->family &&
           !call->outermost->claim.is_made;
}

/* NULL for a site's first call too, which may include CUDA's start-up. */
static struct call_site *count_at_site(struct call *call) {
    const struct stack *stack = is_whole_call(call) ? call_expendable_stack(call) : NULL;
    if (!stack)
        return NULL;
    call->outermost->claim.is_made = true;
    struct call_site *site =
        call_site_at((struct call_site_key){stack, function_symbol(call->outermost->function)});
    return site && ADD(site->calls, 1) > 0 ? site : NULL;
}

static void note_waited(struct recent *recent) {
    recent->launches = 0;
    recent->copied = false;
    recent->waited_since_pool_free = recent->freed_to_pool;
}

void habits_note_copy(struct call *call, struct copy_traits copy) {
    struct recent *recent = &call->thread->recent;
    struct claim *claim = &call->outermost->claim;
    bool is_tiny = copy.bytes <= LARGEST_TINY_COPY;
    struct call_site *site = is_tiny || !copy.stays_on_device ? count_at_site(call) : NULL;
    if (site && is_tiny && recent->last_was_tiny_copy)
        claim->stake = &site->stakes[HABIT_TINY_COPIES];
    else if (site && copy.is_pageable && copy.bytes >= SMALLEST_COPY_WORTH_PINNING)
        claim->stake = &site->stakes[HABIT_PAGEABLE_COPY];
    if (site && copy.may_wait && recent->launches > 0) {
        claim->if_slow = &site->stakes[HABIT_COPY_WAITS];
        claim->slow_ns = COPY_START + (int64_t)copy.bytes / COPY_BYTES_PER_NS;
    }
    if (copy.may_wait)
        recent->launches = 0;
    recent->copied = true;
    recent->last_was_tiny_copy = is_tiny;
}

void habits_note_wait(struct call *call) {
    struct recent *recent = &call->thread->recent;
    struct call_site *site = count_at_site(call);
    /* After a copy, the host may well need the result. */
    if (site && recent->launches == 1 && !recent->copied) {
        call->outermost->claim.stake = &site->stakes[HABIT_SYNC_PER_LAUNCH];
        call->outermost->claim.most_ns = IDLE_GAP;
    }
    note_waited(recent);
}

/* The first block of a group may include CUDA's start-up, and is needed anyway. */
static void claim_for(struct call *call, struct group *group) {
    if (is_whole_call(call) && LOAD(group->has_released))
        call->outermost->claim = (struct claim){.is_made = true, .stake = &group->stake};
}

static bool is_plain_block(enum kind kind) {
    return kind_is(kind, IS_MEMORY) && kind != KIND_POOL && kind != KIND_GRAPH &&
           kind != KIND_VIRTUAL;
}

void habits_note_allocation(struct call *call, struct group *group, CUmemoryPool pool) {
    struct recent *recent = &call->thread->recent;
    if (!group)
        return;
    enum kind kind = group->source.kind;
    if (is_plain_block(kind)) {
        claim_for(call, group);
    } else if (kind == KIND_POOL && recent->waited_since_pool_free) {
        recent->freed_to_pool = recent->waited_since_pool_free = false;
        if (pool_releases_memory(pool, group->source.device))
            claim_for(call, group);
    }
}

void habits_note_free(struct call *call, struct group *group) {
    if (group->source.kind == KIND_POOL)
        call->thread->recent.freed_to_pool = true;
    else if (is_plain_block(group->source.kind))
        claim_for(call, group);
    if (!LOAD(group->has_released))
        STORE(group->has_released, true);
}

void habits_charge(const struct claim *claim, int64_t host_ns) {
    struct stake *stake = claim->stake;
    if (claim->if_slow && host_ns > claim->slow_ns) {
        stake = claim->if_slow;
        host_ns -= claim->slow_ns;
    }
    if (!stake)
        return;
    ADD(stake->calls, 1);
    ADD(stake->host_ns, claim->most_ns && host_ns > claim->most_ns ? claim->most_ns : host_ns);
}

#include "observers/advice.h"

#include "gpu/memory.h"

#include <sys/param.h>

enum { PAGEABLE_COPY, TINY_COPIES, COPY_WAITS, SYNC_PER_LAUNCH, ALLOCATION_IN_LOOP, POOL_RELEASES };

const struct advice_rule advice_rules[] = {
    [PAGEABLE_COPY] = {"pageable-copy",
                       "Copy through a pinned buffer that is reused (cudaMallocHost, "
                       "pin_memory): pageable memory is slower, and holds the host up."},
    [TINY_COPIES] = {"tiny-copies",
                     "Gather these into one copy: each small one costs a whole call."},
    [COPY_WAITS] = {"copy-waits-for-kernel",
                    "The host waits here for earlier kernels. If it has other work, copy "
                    "asynchronously with pinned memory and wait later."},
    [SYNC_PER_LAUNCH] =
        {"sync-per-launch",
         "Wait once, after the loop: a stream already keeps its launches in order."},
    [ALLOCATION_IN_LOOP] =
        {"allocation-in-loop",
         "Allocate once and reuse the block, or use a pool or a cache that is not emptied."},
    [POOL_RELEASES] = {"pool-releases-memory",
                       "Raise cudaMemPoolAttrReleaseThreshold: the pool gives its memory "
                       "back at every synchronise."},
};
const size_t advice_rule_count = LENGTH(advice_rules);

enum { LARGEST_TINY_COPY = 4096, SMALLEST_COPY_WORTH_PINNING = 256 * 1024 };
/* A copy that takes over 50 us + size / (2 GB/s) counts as waiting for a kernel. */
static const int64_t COPY_START = 50 * MICROSECOND, COPY_BYTES_PER_NS = 2;
/* A wait lasts as long as its kernel, but leaving it out saves only the GPU's idle gap. */
static const int64_t IDLE_GAP = 10 * MICROSECOND;

DETAIL_TABLE(call_site_table, "sites of copies and waits", 1 * MIB);

/* Inside a library's call, the host time is not this call's alone. */
static bool may_claim(const struct advice_state *own, const struct call *call) {
    return call->recorded && call_outermost(call)->family == call->function->family &&
           !own->claim.stake;
}

/* NULL for a site's first call too, which may include CUDA's start-up. */
static struct call_site *count_at_site(struct advice_state *own, const struct call *call) {
    struct call_site_key key = {.call = function_symbol(call_outermost(call))};
    if (!may_claim(own, call) || !(key.stack = call_capture(call, STACK_WHOLE | STACK_EXPENDABLE)))
        return NULL;
    own->claim = (struct claim){&own->for_no_rule, true, NULL, 0, INT64_MAX};
    struct call_site *site = intern(&call_site_table, &key, sizeof key,
                                    sizeof *site + LENGTH(advice_rules) * sizeof *site->stakes);
    return site && ADD(site->calls, 1) > 0 ? site : NULL;
}

void advice_note_launch(struct advice_state *own) {
    own->launches++;
    own->last_was_tiny_copy = false;
}

void advice_note_copy(struct advice_state *own, const struct call *call, size_t bytes,
                      struct copy_traits copy) {
    bool is_tiny = bytes <= LARGEST_TINY_COPY;
    struct call_site *site = is_tiny || !copy.stays_on_device ? count_at_site(own, call) : NULL;
    if (site && is_tiny && own->last_was_tiny_copy)
        own->claim.stake = &site->stakes[TINY_COPIES];
    else if (site && copy.is_pageable && bytes >= SMALLEST_COPY_WORTH_PINNING)
        own->claim.stake = &site->stakes[PAGEABLE_COPY];
    if (site && copy.may_wait && own->launches > 0) {
        own->claim.if_slow = &site->stakes[COPY_WAITS];
        own->claim.slow_ns = COPY_START + (int64_t)bytes / COPY_BYTES_PER_NS;
    }
    if (copy.may_wait)
        own->launches = 0;
    own->copied = true;
    own->last_was_tiny_copy = is_tiny;
}

void advice_note_wait(struct advice_state *own, const struct call *call) {
    struct call_site *site = count_at_site(own, call);
    /* After a copy, the host may well need the result. */
    if (site && own->launches == 1 && !own->copied) {
        own->claim.stake = &site->stakes[SYNC_PER_LAUNCH];
        own->claim.most_ns = IDLE_GAP;
    }
    own->launches = 0;
    own->copied = false;
    own->waited_since_pool_free = own->freed_to_pool;
}

const struct advice_rule *advice_rule_of(const struct group *group) {
    if (!kind_is(group->source.kind, IS_MEMORY))
        return NULL;
    return &advice_rules[group->source.kind == KIND_POOL ? POOL_RELEASES : ALLOCATION_IN_LOOP];
}

/* The first block of a group may include CUDA's start-up, and is needed anyway. */
static void claim_for(struct advice_state *own, const struct call *call, struct group *group) {
    if (LOAD(group->has_released) && may_claim(own, call))
        own->claim.stake = &group->stake;
}

void advice_note_allocation(struct advice_state *own, const struct call *call, struct group *group,
                            CUmemoryPool pool) {
    if (group->traits & FREED_BY_POINTER) {
        claim_for(own, call, group);
    } else if (group->source.kind == KIND_POOL && own->waited_since_pool_free) {
        own->freed_to_pool = own->waited_since_pool_free = false;
        if (pool_releases_memory(pool, group->source.device))
            claim_for(own, call, group);
    }
}

void advice_note_free(struct advice_state *own, const struct call *call, struct group *group) {
    if (group->source.kind == KIND_POOL)
        own->freed_to_pool = true;
    if (!LOAD(group->has_released))
        STORE(group->has_released, true);
    else if (group->traits & FREED_BY_POINTER && may_claim(own, call))
        own->claim.stake = &group->stake;
}

/* Threads that settle at one site in the same instant may lose one call's time. That is not worth
 * two locked instructions in every call: a stake is an estimate, and no count comes from it. */
void advice_charge(struct advice_state *own, int64_t host_ns) {
    struct claim *claim = &own->claim;
    struct stake *stake = claim->stake;
    if (!stake)
        return;
    if (claim->has_terms) {
        bool is_slow = claim->if_slow && host_ns > claim->slow_ns;
        stake = is_slow ? claim->if_slow : stake;
        host_ns = is_slow ? host_ns - claim->slow_ns : MIN(host_ns, claim->most_ns);
        claim->has_terms = false;
    }
    arch_add(&stake->calls, 1);
    arch_add(&stake->host_ns, host_ns);
    claim->stake = NULL;
}

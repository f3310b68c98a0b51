#include "observers/advice.h"

#include "gpu/memory.h"

#include <sys/param.h>
#include <sys/resource.h>

enum {
    PAGEABLE_COPY,
    TINY_COPIES,
    COPY_WAITS,
    SYNC_PER_LAUNCH,
    ALLOCATION_IN_LOOP,
    POOL_RELEASES,
    SLOW_QUERY,
    COMPILATION,
    LEGACY_STREAM,
    MIGRATION
};

const struct advice_rule advice_rules[] = {
    [PAGEABLE_COPY] = {RULE_PAGEABLE_COPY,
                       "Copy through a pinned buffer that is reused (cudaMallocHost, "
                       "pin_memory): pageable memory is slower, and holds the host up.",
                       "Pin the host's tensor (pin_memory=True in a DataLoader) and copy it with "
                       "non_blocking=True."},
    [TINY_COPIES] = {RULE_TINY_COPIES,
                     "Gather these into one copy: each small one costs a whole call.",
                     "Move one tensor instead of many small ones: stack them first, or use "
                     "tolist() once in place of item() for each."},
    [COPY_WAITS] = {RULE_COPY_WAITS_FOR_KERNEL,
                    "The host waits here for earlier kernels. If it has other work, copy "
                    "asynchronously with pinned memory and wait later.",
                    "The host waits here for the GPU. Keep the result on the GPU for longer, or "
                    "fetch it less often."},
    [SYNC_PER_LAUNCH] =
        {RULE_SYNC_PER_LAUNCH,
         "Wait once, after the loop: a stream already keeps its launches in order.",
         "Remove the synchronize() from the loop: the GPU already keeps its work in order."},
    [ALLOCATION_IN_LOOP] =
        {RULE_ALLOCATION_IN_LOOP,
         "Allocate once and reuse the block, or use a pool or a cache that is not emptied.",
         "The cache is emptied and filled again and again: remove empty_cache() from the loop, or "
         "leave more memory free."},
    [POOL_RELEASES] = {RULE_POOL_RELEASES_MEMORY,
                       "Raise cudaMemPoolAttrReleaseThreshold: the pool gives its memory "
                       "back at every synchronise."},
    [SLOW_QUERY] =
        {RULE_SLOW_QUERY,
         "Ask once, before the loop, or less often: this question goes to the GPU each time.",
         "Ask less often: this question goes to the GPU each time. memory_allocated() does not.",
         .needs_most_calls = true},
    [COMPILATION] =
        {RULE_JIT_COMPILATION,
         "The driver compiles this PTX at the start. Build machine code for this GPU (nvcc "
         "-arch=native, or a cubin from NVRTC), or keep the cache in CUDA_CACHE_PATH between runs.",
         "This code was not built for this GPU, so the driver compiles it. Install a build that "
         "was, or set TORCH_CUDA_ARCH_LIST for an extension.",
         .report_after_one_call = true},
    [LEGACY_STREAM] = {RULE_LEGACY_STREAM,
                       "This names no stream, so it makes the other streams take turns. Give it "
                       "one of them, or create them with cudaStreamNonBlocking."},
    [MIGRATION] =
        {RULE_MANAGED_MIGRATION,
         "After this wait the host touches managed memory that is on the GPU, and its pages "
         "come back fault by fault. Do that work on the GPU, or move the pages in one go "
         "with cudaMemPrefetchAsync.",
         .needs_most_calls = true},
};
const size_t advice_rule_count = LENGTH(advice_rules);

enum { LARGEST_TINY_COPY = 4096, SMALLEST_COPY_WORTH_PINNING = 256 * 1024 };
/* A copy that takes over 50 us + size / (2 GB/s) counts as waiting for a kernel. */
static const int64_t COPY_START = 50 * MICROSECOND, COPY_BYTES_PER_NS = 2;
/* A wait lasts as long as its kernel, but leaving it out saves only the GPU's idle gap. */
static const int64_t IDLE_GAP = 10 * MICROSECOND;
static const int64_t SLOW_ANSWER = 30 * MICROSECOND, SLOW_FREE = 300 * MICROSECOND;

DETAIL_TABLE(advice_site_table, "sites of copies, waits and questions");

static PER_PROCESS atomic_bool has_managed_memory;

/* Inside a library's call, the host time is not this call's alone. */
static bool may_claim(const struct advice_state *own, const struct call *call) {
    return call->recorded && call_outermost(call)->family == call->function->family &&
           !own->claim.cost;
}

static struct advice_site *site_of(const struct call *call) {
    struct advice_site_key key = {call_detail_stack(call), function_symbol(call_outermost(call))};
    return key.stack
               ? intern(&advice_site_table, &key, sizeof key,
                        sizeof(struct advice_site) + LENGTH(advice_rules) * sizeof(struct cost))
               : NULL;
}

/* NULL for a site's first call too, which may include CUDA's start-up. */
static struct advice_site *count_at_site(struct advice_state *own, const struct call *call) {
    struct advice_site *site = may_claim(own, call) ? site_of(call) : NULL;
    if (!site)
        return NULL;
    own->claim = (struct claim){&own->for_no_rule, true, NULL, 0, INT64_MAX};
    return ADD(site->calls, 1) > 0 ? site : NULL;
}

void advice_note_launch(struct advice_state *own) {
    own->launches++;
    own->last_was_tiny_copy = false;
}

void advice_note_copy(struct advice_state *own, const struct call *call, size_t bytes,
                      struct copy_traits copy) {
    bool is_tiny = bytes <= LARGEST_TINY_COPY;
    struct advice_site *site = is_tiny || !copy.stays_on_device ? count_at_site(own, call) : NULL;
    if (site && is_tiny && own->last_was_tiny_copy)
        own->claim.cost = &site->costs[TINY_COPIES];
    else if (site && copy.is_pageable && bytes >= SMALLEST_COPY_WORTH_PINNING)
        own->claim.cost = &site->costs[PAGEABLE_COPY];
    if (site && copy.may_wait && own->launches > 0) {
        own->claim.if_slow = &site->costs[COPY_WAITS];
        own->claim.slow_ns = COPY_START + (int64_t)bytes / COPY_BYTES_PER_NS;
    }
    if (copy.may_wait) {
        own->launches = 0;
        own->last_turn = NULL;
    }
    own->copied = true;
    own->last_was_tiny_copy = is_tiny;
}

void advice_note_query(struct advice_state *own, const struct call *call) {
    struct advice_site *site = call->enclosing ? NULL : count_at_site(own, call);
    if (!site)
        return;
    own->claim.if_slow = &site->costs[SLOW_QUERY];
    own->claim.slow_ns = SLOW_ANSWER;
}

APART static void add_to_site(const struct call *call, size_t rule, int64_t cost_ns) {
    struct advice_site *site = call->recorded ? site_of(call) : NULL;
    if (!site)
        return;
    ADD(site->costs[rule].calls, 1);
    ADD(site->costs[rule].host_ns, cost_ns);
}

void advice_note_compilation(const struct call *call, int64_t host_ns) {
    add_to_site(call, COMPILATION, host_ns);
}

/* Streams take turns if, between one legacy call and the next, each time just one has work, and
 * another than before. A barrier that is meant has work on several. */
void advice_note_stream(struct advice_state *own, const struct call *call,
                        struct stream_history *history, const struct tally *tally) {
    struct turn *turn = &own->turn;
    if (!stream_is_default(history->key.stream)) {
        turn->is_shared |= turn->stream && turn->stream != history;
        turn->stream = history;
        if (LOAD(history->is_blocking))
            turn->gpu_ns += LOAD(LOAD(tally->work)->recent_ns);
    } else if (history->key.stream == CU_STREAM_LEGACY && turn->stream) {
        if (!turn->is_shared && own->last_turn && own->last_turn != turn->stream &&
            turn->stream->is_open && turn->stream->is_blocking)
            add_to_site(call, LEGACY_STREAM, turn->gpu_ns);
        own->last_turn = turn->is_shared ? NULL : turn->stream;
        *turn = (struct turn){0};
    }
}

static struct paging paging_of_thread(void) {
    struct rusage usage = {0};
    getrusage(RUSAGE_THREAD, &usage);
    return (struct paging){usage.ru_majflt, usage.ru_inblock,
                           usage.ru_stime.tv_sec * SECOND + usage.ru_stime.tv_usec * MICROSECOND};
}

/* The driver counts a fault that fetched a page from the GPU as a major one. So does a file's,
 * which also reads blocks. */
void advice_before_wait(struct advice_state *own) {
    struct advice_site *site = own->last_wait;
    own->last_wait = NULL;
    if (!site || own->launches == 0)
        return;
    struct paging now = paging_of_thread();
    if (now.major_faults == own->paging.major_faults || now.blocks_read != own->paging.blocks_read)
        return;
    ADD(site->costs[MIGRATION].calls, 1);
    ADD(site->costs[MIGRATION].host_ns, now.system_ns - own->paging.system_ns);
}

void advice_note_wait(struct advice_state *own, const struct call *call) {
    own->turn = (struct turn){0};
    own->last_turn = NULL;
    struct advice_site *site = count_at_site(own, call);
    if (site && UNLIKELY(LOAD(has_managed_memory))) {
        own->last_wait = site;
        own->paging = paging_of_thread();
    }
    /* After a copy, the host may well need the result. */
    if (site && own->launches == 1 && !own->copied) {
        own->claim.cost = &site->costs[SYNC_PER_LAUNCH];
        own->claim.most_ns = IDLE_GAP;
    }
    own->launches = 0;
    own->copied = false;
    own->waited_since_pool_free |= own->pool_free.history && history_has_reached(own->pool_free);
}

const struct advice_rule *advice_rule_of(const struct group *group) {
    if (!kind_is(group->source.kind, IS_MEMORY))
        return NULL;
    return &advice_rules[group->source.kind == KIND_POOL ? POOL_RELEASES : ALLOCATION_IN_LOOP];
}

/* The first block of a group may include CUDA's start-up, and is needed anyway. */
static void claim_for(struct advice_state *own, const struct call *call, struct group *group) {
    if (LOAD(group->has_released) && may_claim(own, call))
        own->claim.cost = &group->cost;
}

void advice_note_allocation(struct advice_state *own, const struct call *call, struct group *group,
                            CUmemoryPool pool) {
    if (UNLIKELY(group->source.kind == KIND_MANAGED))
        STORE(has_managed_memory, true);
    if (group->traits & FREED_BY_POINTER) {
        claim_for(own, call, group);
    } else if (group->source.kind == KIND_POOL && own->waited_since_pool_free) {
        own->waited_since_pool_free = false;
        own->pool_free.history = NULL;
        if (pool_releases_memory(pool, group->source.device))
            claim_for(own, call, group);
    }
}

void advice_note_free(struct advice_state *own, const struct call *call, struct group *group) {
    if (!LOAD(group->has_released))
        STORE(group->has_released, true);
    else if (group->traits & FREED_BY_POINTER && may_claim(own, call))
        own->claim.cost = &group->cost;
}

/* Reusing the block would save the free's own time, and not that of the kernels before it. */
void advice_note_free_waited(struct advice_state *own) {
    if (own->claim.cost)
        own->claim = (struct claim){own->claim.cost, .has_terms = true, .most_ns = SLOW_FREE};
}

void advice_note_free_in_order(struct advice_state *own, struct stream_point free) {
    own->pool_free = free;
}

/* Threads that settle at one site in the same instant may lose one call's time. That is not worth
 * two locked instructions in every call: a cost is an estimate, and no count comes from it. */
void advice_charge(struct advice_state *own, int64_t host_ns) {
    struct claim *claim = &own->claim;
    struct cost *cost = claim->cost;
    if (LIKELY(!cost))
        return;
    if (claim->has_terms) {
        bool is_slow = claim->if_slow && host_ns > claim->slow_ns;
        cost = is_slow ? claim->if_slow : cost;
        host_ns = is_slow ? host_ns - claim->slow_ns : MIN(host_ns, claim->most_ns);
        claim->has_terms = false;
    }
    arch_add(&cost->calls, 1);
    arch_add(&cost->host_ns, host_ns);
    claim->cost = NULL;
}

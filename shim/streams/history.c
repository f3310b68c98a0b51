#include "streams/history.h"

#include "base/heap.h"
#include "base/options.h"
#include "streams/sites.h"

#include <assert.h>

DETAIL_TABLE(history_table, "streams with work");

static PER_PROCESS atomic_bool has_refused;

struct stream_history *history_find(struct stream_key key) {
    return intern_find(&history_table, &key, sizeof key);
}

COLD static struct stream_history *add_history(struct stream_key key) {
    static PER_PROCESS unsigned count;
    static PER_PROCESS struct lock adding;
    lock_take(&adding);
    struct stream_history *history = history_find(key);
    if (!history && count < MOST_STREAMS) {
        /* The host can be about a thousand launches ahead of the one that faults. */
        struct stream_history fresh = {key, .ring_length = options.blame ? 2048 : 64,
                                       .index = count++};
        fresh.bursts = heap_alloc(fresh.ring_length * sizeof(struct burst));
        history =
            fresh.bursts ? intern_add(&history_table, &fresh, sizeof key, sizeof fresh) : NULL;
    }
    has_refused |= !history;
    lock_release(&adding);
    return history;
}

struct stream_history *history_at(struct stream_key key) {
    struct stream_history *history = history_find(key);
    return history ? history : add_history(key);
}

bool histories_are_complete(void) {
    return !has_refused;
}

static struct burst *burst_numbered(const struct stream_history *history, uint64_t number) {
    return &LOAD(history->bursts)[number & (history->ring_length - 1)];
}

uint64_t history_add_launch(struct stream_history *history, const char *kernel, const void *subject,
                            const struct stack *stack, struct launch_site *site, int64_t time_ns) {
    lock_take(&history->lock);
    uint64_t number = LOAD(history->given[LAUNCHES]) + 1, count = LOAD(history->burst_count);
    struct burst *burst = burst_numbered(history, count - 1);
    assert(LOAD(burst->last) == number - 1);
    if (count == 0 || LOAD(burst->subject) != subject || LOAD(burst->stack) != stack) {
        burst = burst_numbered(history, count++);
        STORE(burst->kernel, kernel);
        STORE(burst->subject, subject);
        STORE(burst->stack, stack);
        STORE(burst->first, number);
    }
    STORE(burst->last, number);
    STORE(burst->time_ns, time_ns);
    if (LIKELY(site))
        site_add_launch(site, number);
    atomic_store_explicit(&history->burst_count, count, memory_order_release);
    atomic_store_explicit(&history->given[LAUNCHES], number, memory_order_release);
    lock_release(&history->lock);
    return number;
}

struct stream_point history_add_ordering(struct stream_history *history,
                                         struct stream_point source) {
    lock_take(&history->lock);
    uint64_t number = LOAD(history->given[ORDERINGS]) + 1;
    if (source.history && source.history != history)
        history->dependencies[history->dependency_count++ % MOST_DEPENDENCIES] =
            (struct dependency){number, source};
    STORE(history->given[ORDERINGS], number);
    lock_release(&history->lock);
    return history_now(history);
}

void history_close(struct stream_history *history) {
    history->is_open = history->has_dependent_launches = false;
    lock_take(&history->lock);
    /* The next stream with this handle has waited for nothing. */
    memset(history->dependencies, 0, sizeof history->dependencies);
    history->orphaned = history_now(history);
    history->orphaned.counts[ORDERINGS] = 0;
    history->generation += !history_has_reached(history->orphaned);
    lock_release(&history->lock);
}

bool history_has_orphans(const struct stream_history *history) {
    return history->trusted_generation != history->generation;
}

static void forget_finished_orphans(struct stream_history *history) {
    if (!history_has_orphans(history) || !lock_within(&history->lock, MILLISECOND))
        return;
    if (history_has_reached(history->orphaned))
        history->trusted_generation = history->generation;
    lock_release(&history->lock);
}

struct stream_point history_now(struct stream_history *history) {
    struct stream_point point = {history, .generation = history ? history->generation : 0};
    for (size_t i = 0; history && i < SEQUENCE_COUNT; i++)
        point.counts[i] = history->given[i];
    return point;
}

/* Returns whether the counter was behind. */
static bool advance_to(atomic_uint_least64_t *counter, uint64_t value) {
    uint64_t seen = LOAD(*counter);
    while (seen < value && !atomic_compare_exchange_weak(counter, &seen, value)) {
    }
    return seen < value;
}

/* Removes one dependency that the stream has got past, and returns its source. */
static struct stream_point take_dependency(struct stream_history *history, uint64_t finished) {
    struct stream_point source = {0};
    /* A report may be here, above a frame that holds the lock. */
    if (!lock_within(&history->lock, MILLISECOND))
        return source;
    for (size_t i = 0; i < MOST_DEPENDENCIES && !source.history; i++) {
        struct dependency *dependency = &history->dependencies[i];
        if (dependency->number <= finished) {
            source = dependency->source;
            dependency->source.history = NULL;
        }
    }
    lock_release(&history->lock);
    return source;
}

void history_finish(struct stream_point point) {
    struct stream_point pending[2 * MOST_DEPENDENCIES];
    size_t count = 0;
    for (; point.history; point = count ? pending[--count] : (struct stream_point){0}) {
        struct stream_history *history = point.history;
        for (size_t i = 0; i < SEQUENCE_COUNT; i++)
            assert(point.counts[i] <= history->given[i]);
        if (point.generation > history->trusted_generation)
            continue;
        if (LOAD(history->finished[LAUNCHES]) < point.counts[LAUNCHES])
            STORE(history->progress_ns, clock_ns());
        advance_to(&history->finished[LAUNCHES], point.counts[LAUNCHES]);
        advance_to(&history->finished[TRANSFERS], point.counts[TRANSFERS]);
        forget_finished_orphans(history);
        if (!advance_to(&history->finished[ORDERINGS], point.counts[ORDERINGS]))
            continue;
        while (count < LENGTH(pending) &&
               (pending[count] = take_dependency(history, point.counts[ORDERINGS])).history)
            count++;
    }
}

bool history_has_reached(struct stream_point point) {
    for (size_t i = 0; point.history && i < SEQUENCE_COUNT; i++)
        if (point.history->finished[i] < point.counts[i])
            return false;
    return true;
}

uint64_t history_finished_launches(const struct stream_history *history) {
    uint64_t finished = history->finished[LAUNCHES], launched = history->given[LAUNCHES];
    const atomic_uint_least32_t *counter = history_has_orphans(history) ? NULL : history->counter;
    /* The counter holds the number's low half. */
    uint32_t behind = counter ? (uint32_t)launched - *counter : UINT32_MAX;
    return behind < launched - finished ? launched - behind : finished;
}

bool history_has_unfinished(const struct stream_history *history, enum sequence sequence) {
    uint64_t finished =
        sequence == LAUNCHES ? history_finished_launches(history) : history->finished[sequence];
    return finished < history->given[sequence];
}

const struct burst *history_burst(const struct stream_history *history, size_t age) {
    uint64_t count = history->burst_count;
    return age < count && age < history->ring_length ? burst_numbered(history, count - 1 - age)
                                                     : NULL;
}

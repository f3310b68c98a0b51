#include "record/streams.h"

#include "base/heap.h"

DETAIL_TABLE(history_table, "streams with launches", 256 * KIB);
_Static_assert(256 * KIB / sizeof(struct stream_history) < MOST_STREAMS,
               "each needs a mark of its own");

struct stream_history *history_find(struct stream_key key) {
    return intern_find(&history_table, &key, sizeof key);
}

struct stream_history *history_at(struct stream_key key, bool is_marked) {
    /* The host can be about a thousand launches ahead of the one that faults. */
    size_t ring_length = is_marked ? 2048 : 64;
    static PER_PROCESS unsigned count;
    static PER_PROCESS struct lock adding;
    struct stream_history *history = history_find(key);
    if (history && history->bursts)
        return history;
    lock_take(&adding);
    history = intern(&history_table, &key, sizeof key, sizeof *history);
    if (history && history->ring_length == 0) {
        history->index = count++;
        history->is_marked = is_marked;
        history->ring_length = ring_length;
        history->bursts = history->newest = heap_alloc(ring_length * sizeof(struct burst));
    }
    lock_release(&adding);
    return history && history->bursts ? history : NULL;
}

bool histories_are_complete(void) {
    return history_table.state->refused == 0 && !heap_exhausted;
}

static struct burst *burst_numbered(const struct stream_history *history, uint64_t number) {
    return &history->bursts[number & (history->ring_length - 1)];
}

HOT APART struct burst *history_start_burst(struct stream_history *history, const char *kernel,
                                            const struct stack *stack) {
    const struct epochs *epochs = LOAD(history->epochs);
    uint64_t launched = LOAD(history->launched), count = LOAD(history->burst_count);
    uint64_t epoch = epochs->current;
    struct burst *burst = history->newest;
    bool all_finished = UNLIKELY(LOAD(burst->epoch) < LOAD(epochs->first_unfinished)) && count > 0;
    if (all_finished)
        advance_to(&history->finished, launched);
    if (!all_finished || LOAD(burst->kernel) != kernel || LOAD(burst->stack) != stack) {
        burst = history->newest = burst_numbered(history, count++);
        STORE(burst->kernel, kernel);
        STORE(burst->stack, stack);
        STORE(burst->first, launched + 1);
    }
    STORE(burst->last, launched + 1);
    STORE(burst->epoch, epoch);
    atomic_store_explicit(&history->burst_count, count, memory_order_release);
    return burst;
}

const struct burst *history_burst(const struct stream_history *history, size_t age) {
    uint64_t count = history->burst_count;
    return age < count && age < history->ring_length ? burst_numbered(history, count - 1 - age)
                                                     : NULL;
}

uint64_t history_finished(const struct stream_history *history) {
    uint64_t launched = history->launched, finished = history->finished;
    const struct epochs *epochs = history->epochs;
    const atomic_uint_least32_t *mark = history->mark;
    /* A mark holds the number's low half. */
    uint32_t behind = mark ? (uint32_t)launched - *mark : UINT32_MAX;
    if (behind < launched - finished)
        finished = launched - behind;
    const struct burst *burst;
    for (size_t age = 0; epochs && (burst = history_burst(history, age)) && burst->last > finished;
         age++)
        if (burst->epoch < epochs->first_unfinished)
            return burst->last;
    return finished;
}

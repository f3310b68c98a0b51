#include "record/streams.h"

#include "base/heap.h"
#include "base/lock.h"
#include "support/intern.h"

DETAIL_TABLE(queues, "streams with launches", 128 * KIB);
_Static_assert(128 * KIB / sizeof(struct queue) < MOST_QUEUES, "each needs a mark of its own");

struct queue *queue_find(struct queue_key key) {
    return intern_find(&queues, &key, sizeof key);
}

struct queue *queue_at(struct queue_key key, size_t ring_length) {
    static PER_PROCESS unsigned count;
    static PER_PROCESS pthread_mutex_t adding;
    struct queue *queue = queue_find(key);
    if (queue && queue->bursts)
        return queue;
    lock_take(&adding);
    queue = intern(&queues, &key, sizeof key, sizeof *queue);
    if (queue && queue->ring_length == 0) {
        queue->index = count++;
        queue->ring_length = ring_length;
        queue->bursts = heap_alloc(ring_length * sizeof(struct burst));
    }
    lock_release(&adding);
    return queue && queue->bursts ? queue : NULL;
}

struct queue *queues_first(void) {
    return intern_first(&queues);
}

bool queues_are_complete(void) {
    return queues.state->refused == 0 && !heap_exhausted;
}

static struct burst *burst_numbered(const struct queue *queue, uint64_t number) {
    return &queue->bursts[number & (queue->ring_length - 1)];
}

const struct burst *queue_burst(const struct queue *queue, size_t age) {
    uint64_t count = queue->burst_count;
    return age < count && age < queue->ring_length ? burst_numbered(queue, count - 1 - age) : NULL;
}

uint64_t queue_add(struct queue *queue, const char *kernel, const struct stack *stack,
                   int64_t time_ns) {
    const struct epochs *epochs = LOAD(queue->epochs);
    uint64_t number = LOAD(queue->launched) + 1, count = LOAD(queue->burst_count);
    uint64_t epoch = epochs->current;
    struct burst *burst = burst_numbered(queue, count - 1);
    bool same_epoch = count > 0 && LOAD(burst->epoch) == epoch;
    bool all_finished = count > 0 && LOAD(burst->epoch) < LOAD(epochs->first_unfinished);
    if (all_finished)
        advance_to(&queue->finished, number - 1);
    if (!(same_epoch || all_finished) || LOAD(burst->kernel) != kernel ||
        LOAD(burst->stack) != stack) {
        burst = burst_numbered(queue, count++);
        STORE(burst->kernel, kernel);
        STORE(burst->stack, stack);
        STORE(burst->first, number);
    }
    STORE(burst->last, number);
    STORE(burst->epoch, epoch);
    STORE(burst->time_ns, time_ns);
    atomic_store_explicit(&queue->burst_count, count, memory_order_release);
    atomic_store_explicit(&queue->launched, number, memory_order_release);
    return number;
}

uint64_t queue_finished(const struct queue *queue) {
    uint64_t launched = queue->launched, finished = queue->finished;
    const struct epochs *epochs = queue->epochs;
    const atomic_uint_least32_t *mark = queue->mark;
    /* A mark holds the number's low half. */
    uint32_t behind = mark ? (uint32_t)launched - *mark : UINT32_MAX;
    if (behind < launched - finished)
        finished = launched - behind;
    const struct burst *burst;
    for (size_t age = 0; epochs && (burst = queue_burst(queue, age)) && burst->last > finished;
         age++)
        if (burst->epoch < epochs->first_unfinished)
            return burst->last;
    return finished;
}

#include "streams/fingerprints.h"

#include "gpu/arguments.h"
#include "record/session.h"

#include <sys/param.h>

/* A stream's queue holds about a thousand launches behind a kernel that has stopped. */
enum { RING_LENGTH = 4096, MOST_HASHED_BYTES = 256 /* of each parameter */ };

struct ring {
    atomic_uint_least64_t count;
    struct fingerprint items[RING_LENGTH];
};
static PER_PROCESS _Atomic(struct ring *) rings[MOST_STREAMS];

DETAIL_TABLE(captured_table, "captured launches");

static uint32_t hash_of_shape(const unsigned grid[3], const unsigned block[3]) {
    uint64_t hash = 0;
    for (size_t i = 0; i < 3; i++)
        hash = hash_mix(hash, (uint64_t)grid[i] << 32 | block[i]);
    return (uint32_t)hash;
}

static uint64_t add_to_hash(uint64_t hash, const char *bytes, struct parameter parameter) {
    uint32_t number;
    if (parameter.size != sizeof number)
        return hash_mix(hash, hash_bytes(bytes, MIN(parameter.size, MOST_HASHED_BYTES)));
    memcpy(&number, bytes, sizeof number);
    return hash_mix(hash, number);
}

static struct fingerprint_key key_of(const struct submission *launch, struct tally *tally) {
    if (UNLIKELY(!tally->layout))
        tally->layout = arguments_layout(launch);
    const struct layout *layout = tally->layout;
    uint64_t hash = 0;
    for (size_t i = 0; layout && i < layout->count; i++) {
        const char *bytes = argument_bytes(launch, layout->parameters[i]);
        hash = bytes ? add_to_hash(hash, bytes, layout->parameters[i]) : 0;
        layout = bytes ? layout : NULL;
    }
    return (struct fingerprint_key){
        LOAD(tally->work), layout, hash_of_shape(launch->dimensions.grid, launch->dimensions.block),
        (uint32_t)hash};
}

COLD static struct ring *add_ring(const struct stream_history *history) {
    struct ring *ring = pages_alloc(sizeof *ring), *other = NULL;
    if (!ring || atomic_compare_exchange_strong(&rings[history->index], &other, ring))
        return ring;
    pages_free(ring, sizeof *ring);
    return other;
}

HOT APART struct fingerprint *fingerprint_add(const struct stream_history *history,
                                              const struct submission *launch,
                                              struct tally *tally) {
    struct ring *ring = rings[history->index];
    if (UNLIKELY(!ring) && !(ring = add_ring(history)))
        return NULL;
    struct fingerprint_key key = key_of(launch, tally);
    uint64_t finished = history->finished[LAUNCHES];
    /* A reader may see a key in parts. What they point to was complete before this ADD. */
    uint64_t count = ADD(ring->count, 1);
    struct fingerprint *slot = &ring->items[count % RING_LENGTH];
    slot->key = key;
    slot->number = UINT64_MAX;
    STORE(slot->progress_ns, LOAD(history->progress_ns));
    STORE(slot->finished, finished);
    return slot;
}

APART void fingerprint_add_captured(const struct submission *launch, struct tally *tally) {
    struct fingerprint_key key = key_of(launch, tally);
    intern(&captured_table, &key, sizeof key, sizeof key);
}

/* How well a launch agrees with a dump. What either does not know counts as agreeing. */
enum likeness { OTHER_KERNEL, SAME_KERNEL, SAME_SHAPE, SAME_ARGUMENTS };

static enum likeness likeness_of(const struct fingerprint_key *key,
                                 const struct dumped_fault *fault) {
    if (key->work->key.type != WORK_KERNEL || !same_text(key->work->key.subject, fault->kernel))
        return OTHER_KERNEL;
    if (!fault->has_launch || key->shape != hash_of_shape(fault->grid, fault->block))
        return SAME_KERNEL;
    if (!key->layout || !fault->parameters.size)
        return SAME_ARGUMENTS;
    uint64_t hash = 0;
    for (size_t i = 0; i < key->layout->count; i++) {
        struct parameter parameter = key->layout->parameters[i];
        if ((size_t)parameter.offset + parameter.size > fault->parameters.size)
            return SAME_SHAPE;
        hash = add_to_hash(hash, fault->parameters.start + parameter.offset, parameter);
    }
    return key->arguments == (uint32_t)hash ? SAME_ARGUMENTS : SAME_SHAPE;
}

struct search {
    struct arena *arena;
    const struct dumped_fault *fault;
    struct candidates found;
    enum likeness best;
    bool has_gaps; /* an unfinished launch has left its ring */
};

static void count_in(struct arena *arena, candidate_list *list, struct candidate candidate) {
    uintptr_t key[] = {(uintptr_t)candidate.work, (uintptr_t)candidate.history,
                       candidate.is_captured};
    struct candidate *known = LIST_AT(arena, *list, key, sizeof key);
    candidate.count = known->count + 1;
    *known = candidate;
}

static void consider(struct search *search, enum likeness likeness, struct candidate candidate) {
    if (likeness > search->best)
        search->found.launches = (candidate_list){0};
    search->best = MAX(search->best, likeness);
    if (likeness != OTHER_KERNEL && likeness == search->best)
        count_in(search->arena, &search->found.launches, candidate);
}

static void search_stream(struct search *search, const struct stream_history *history,
                          int64_t trusted_ns) {
    const struct ring *ring = rings[history->index];
    uint64_t count = ring ? ring->count : 0, oldest = count - MIN(count, RING_LENGTH);
    uint64_t finished = history->finished[LAUNCHES];
    finished = history->progress_ns < trusted_ns ? finished : 0;
    for (uint64_t i = oldest; i < count; i++) {
        uint64_t by_then = ring->items[i % RING_LENGTH].finished;
        if (ring->items[i % RING_LENGTH].progress_ns < trusted_ns)
            finished = MAX(finished, by_then);
    }
    for (uint64_t i = count; i-- > oldest;) {
        /* The program's threads may still be launching. */
        struct fingerprint launch = ring->items[i % RING_LENGTH];
        struct candidate candidate = {launch.key.work, .history = history};
        if (!launch.key.work || launch.number <= finished)
            continue;
        if (launch.key.work->key.type == WORK_GRAPH)
            count_in(search->arena, &search->found.graphs, candidate);
        consider(search, likeness_of(&launch.key, search->fault), candidate);
        search->has_gaps |= i == oldest && oldest > 0;
    }
}

/* Adds the lines that launched the kernel too long ago for their rings. */
static void search_all_lines(struct search *search) {
    INTERN_EACH (const struct work, work, share_table) {
        bool is_listed = false;
        LIST_EACH (known, search->found.launches)
            is_listed |= known->work == work;
        if (!is_listed && work->key.type == WORK_KERNEL &&
            same_text(work->key.subject, search->fault->kernel))
            count_in(search->arena, &search->found.launches, (struct candidate){.work = work});
    }
}

struct candidates fingerprints_match(struct arena *arena, const struct dumped_fault *fault,
                                     int64_t trusted_ns) {
    struct search search = {arena, .fault = fault};
    INTERN_EACH (const struct stream_history, history, history_table)
        search_stream(&search, history, trusted_ns);
    bool has_graphs = search.found.graphs.count > 0, was_captured = false;
    INTERN_EACH (const struct fingerprint_key, key, captured_table)
        if (has_graphs)
            consider(&search, likeness_of(key, fault),
                     (struct candidate){key->work, .is_captured = true});
    LIST_EACH (launch, search.found.launches)
        was_captured |= launch->is_captured;
    bool is_exact = search.best == SAME_ARGUMENTS;
    if (!is_exact && (search.has_gaps || (!has_graphs && search.best == OTHER_KERNEL)))
        search_all_lines(&search);
    /* A graph can also get its kernels, or their arguments, without a capture. */
    search.found.is_complete = (is_exact || !has_graphs || was_captured) && !session.was_paused &&
                               histories_are_complete() && !captured_table.state->refused;
    return search.found;
}

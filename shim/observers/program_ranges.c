#include "observers/program_ranges.h"

#include "base/clock.h"
#include "base/lock.h"
#include "record/session.h"
#include "support/keep_errno.h"

#include <pthread.h>

DETAIL_TABLE(range_names, "names of ranges");
DETAIL_TABLE(range_table, "ranges");
DETAIL_TABLE(range_work_table, "kernels by range");

enum { DEEPEST = 128, MOST_STARTED = 1024 };

struct open_ranges {
    size_t count, too_deep;
    struct open_range {
        const void *domain;
        struct range *range; /* NULL if it is not counted */
        int64_t start_ns;
        bool is_repeat; /* inside another of its name */
    } ranges[DEEPEST];
};

/* This is kept outside the thread's record, since a range can open before CUDA's first use. */
static THREAD_LOCAL struct open_ranges *own;
static pthread_key_t exit_key;
static bool has_exit_key;

/* The ranges of the thread that runs forward passes. They stay open while another thread runs the
 * backward pass, and are charged its work. With two such threads, neither is charged. */
static PER_PROCESS _Atomic(struct open_ranges *) of_trainer;
static PER_PROCESS atomic_bool has_two_trainers;

/* Ranges made by nvtxRangeStart. Any thread may end one, but it gets its starter's work. */
static PER_PROCESS struct started_range {
    _Atomic(struct range *) range; /* NULL while the place is free */
    _Atomic(const struct open_ranges *) starter;
    uint64_t id;
    int64_t start_ns;
} started[MOST_STARTED];
static PER_PROCESS atomic_size_t started_places; /* how many places have ever been used */
static PER_PROCESS struct lock starting;

static void give_back(void *memory) {
    struct open_ranges *ranges = memory;
    own = NULL;
    for (size_t i = 0; i < started_places; i++)
        atomic_compare_exchange_strong(&started[i].starter, &(const struct open_ranges *){ranges},
                                       NULL);
    if (ranges == of_trainer)
        ranges->count = 0;
    else
        pages_free(ranges, sizeof *ranges);
}

static void create_exit_key(void) {
    has_exit_key = pthread_key_create(&exit_key, give_back) == 0;
}

static bool has_room(void) {
    KEEP_ERRNO;
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    if (!own && (own = pages_alloc(sizeof *own))) {
        pthread_once(&once, create_exit_key);
        if (has_exit_key)
            pthread_setspecific(exit_key, own);
    }
    return own;
}

const char *range_name(const char *text) {
    enum { LONGEST = 200 };
    KEEP_ERRNO;
    char name[LONGEST + 1];
    size_t size = (size_t)snprintf(name, sizeof name, "%.*s", LONGEST, text ? text : "") + 1;
    return locks_held ? NULL : intern(&range_names, name, size, size);
}

static struct range *range_to_count(const char *lasting_name) {
    KEEP_ERRNO;
    return lasting_name && session.state != SESSION_PAUSED && !locks_held
               ? intern(&range_table, &lasting_name, sizeof lasting_name, sizeof(struct range))
               : NULL;
}

int program_ranges_push(const void *domain, const char *lasting_name) {
    if (!has_room())
        return -1;
    if (own->count == DEEPEST)
        return (int)(DEEPEST + own->too_deep++);
    struct open_range fresh = {domain, range_to_count(lasting_name), .start_ns = clock_ns()};
    int level = 0;
    for (size_t i = 0; i < own->count; i++) {
        fresh.is_repeat |= own->ranges[i].range == fresh.range;
        level += own->ranges[i].domain == domain;
    }
    if (fresh.range)
        ADD(fresh.range->count, 1);
    own->ranges[own->count++] = fresh;
    return level;
}

int program_ranges_pop(const void *domain) {
    if (own && own->too_deep)
        return (int)(DEEPEST + --own->too_deep);
    int level = -1;
    struct open_range *innermost = NULL;
    for (size_t i = 0; own && i < own->count; i++) {
        innermost = own->ranges[i].domain == domain ? &own->ranges[i] : innermost;
        level += own->ranges[i].domain == domain;
    }
    if (!innermost)
        return level;
    if (innermost->range && !innermost->is_repeat)
        ADD(innermost->range->host_ns, clock_ns() - innermost->start_ns);
    own->count--;
    memmove(innermost, innermost + 1,
            (size_t)(own->ranges + own->count - innermost) * sizeof *innermost);
    return level;
}

uint64_t program_ranges_start(uint64_t id, const char *lasting_name) {
    struct range *range = range_to_count(lasting_name);
    if (!range || !has_room())
        return id;
    lock_take(&starting);
    size_t place = 0;
    while (place < started_places && started[place].range)
        place++;
    if (place < MOST_STARTED) {
        started[place].id = id;
        started[place].start_ns = clock_ns();
        started[place].starter = own;
        started[place].range = range;
        started_places += place == started_places;
        ADD(range->count, 1);
    }
    lock_release(&starting);
    return id;
}

void program_ranges_end(uint64_t id) {
    if (locks_held)
        return;
    lock_take(&starting);
    for (struct started_range *open = started; open < started + started_places; open++) {
        if (open->range && open->id == id) {
            ADD(open->range->host_ns, clock_ns() - open->start_ns);
            open->starter = NULL;
            open->range = NULL;
            break;
        }
    }
    lock_release(&starting);
}

COLD void program_ranges_note_forward_pass(void) {
    struct open_ranges *known = NULL;
    if (has_room() && !atomic_compare_exchange_strong(&of_trainer, &known, own) && known != own)
        has_two_trainers = true;
}

/* The ranges that work belongs to: its own thread's, and in a backward pass the trainer's. */
struct owners {
    const struct open_ranges *first, *second;
};

static size_t count_of(const struct open_ranges *ranges) {
    return ranges ? ranges->count : 0;
}

/* Numbers the pushed ranges, and then the started ones. NULL for another thread's. */
static const struct range *range_numbered(struct owners of, size_t number) {
    if (number < count_of(of.first))
        return of.first->ranges[number].range;
    number -= count_of(of.first);
    if (number < count_of(of.second))
        return of.second->ranges[number].range;
    number -= count_of(of.second);
    const struct open_ranges *starter = number < MOST_STARTED ? started[number].starter : NULL;
    return starter && (starter == of.first || starter == of.second) ? started[number].range : NULL;
}

COLD void program_ranges_note_work(const struct work *work, bool is_backward) {
    struct owners of = {own, is_backward && !has_two_trainers ? of_trainer : NULL};
    size_t count = count_of(of.first) + count_of(of.second) + started_places;
    for (size_t i = 0; i < count; i++) {
        struct range_work_key key = {range_numbered(of, i), work};
        for (size_t earlier = 0; key.range && earlier < i; earlier++)
            key.range = range_numbered(of, earlier) == key.range ? NULL : key.range;
        struct range_work *share =
            key.range ? intern(&range_work_table, &key, sizeof key, sizeof *share) : NULL;
        if (share)
            ADD(share->calls, 1);
    }
}

#include "observers/program_ranges.h"

#include "base/clock.h"
#include "base/lock.h"
#include "record/session.h"

#include <errno.h>
#include <pthread.h>

DETAIL_TABLE(range_names, "names of ranges", 1 * MIB);
DETAIL_TABLE(range_table, "ranges", 1 * MIB);
DETAIL_TABLE(range_work_table, "kernels by range", 8 * MIB);

enum { DEEPEST = 128 };

struct open_ranges {
    size_t count, too_deep;
    struct open_range {
        const void *domain;
        struct range *range; /* NULL if it is not counted */
        int64_t start_ns;
        bool is_repeat; /* inside another of its name */
    } ranges[DEEPEST];
};

/* Not in a thread's record: a range can open before CUDA's first use. */
static THREAD_LOCAL struct open_ranges *own;
static pthread_key_t exit_key;
static bool has_exit_key;

/* Of the thread that runs forward passes. It waits in its ranges while another thread runs the
 * backward pass. With two such threads, there is no telling whose pass that is. */
static PER_PROCESS _Atomic(struct open_ranges *) of_trainer;
static PER_PROCESS atomic_bool has_two_trainers;

static void give_back(void *memory) {
    struct open_ranges *ranges = memory;
    own = NULL;
    if (ranges == of_trainer)
        ranges->count = 0;
    else
        pages_free(ranges, sizeof *ranges);
}

static void create_exit_key(void) {
    has_exit_key = pthread_key_create(&exit_key, give_back) == 0;
}

static bool has_room(void) {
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
    char name[LONGEST + 1];
    size_t size = (size_t)snprintf(name, sizeof name, "%.*s", LONGEST, text ? text : "") + 1;
    return locks_held ? NULL : intern(&range_names, name, size, size);
}

int program_ranges_push(const void *domain, const char *lasting_name) {
    if (!has_room())
        return -1;
    if (own->count == DEEPEST)
        return (int)(DEEPEST + own->too_deep++);
    struct open_range fresh = {domain, .start_ns = clock_ns()};
    if (lasting_name && session.state != SESSION_PAUSED && !locks_held)
        fresh.range = intern(&range_table, &lasting_name, sizeof lasting_name, sizeof *fresh.range);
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

COLD void program_ranges_note_forward_pass(void) {
    int saved_errno = errno;
    struct open_ranges *known = NULL;
    if (has_room() && !atomic_compare_exchange_strong(&of_trainer, &known, own) && known != own)
        has_two_trainers = true;
    errno = saved_errno;
}

static bool is_open(const struct open_ranges *ranges, const struct range *range) {
    for (size_t i = 0; ranges && i < ranges->count; i++)
        if (ranges->ranges[i].range == range)
            return true;
    return false;
}

static void charge(const struct open_ranges *ranges, const struct work *work,
                   const struct open_ranges *charged) {
    for (size_t i = 0; ranges && i < ranges->count; i++) {
        struct range_work_key key = {ranges->ranges[i].range, work};
        struct range_work *share =
            key.range && !ranges->ranges[i].is_repeat && !is_open(charged, key.range)
                ? intern(&range_work_table, &key, sizeof key, sizeof *share)
                : NULL;
        if (share)
            ADD(share->calls, 1);
    }
}

COLD void program_ranges_note_work(const struct work *work, bool is_backward) {
    charge(own, work, NULL);
    if (is_backward && !has_two_trainers)
        charge(of_trainer, work, own);
}

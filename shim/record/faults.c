#include "record/faults.h"

#include "record/session.h"

INTERN_TABLE(fault_table, "kernel faults", 64 * KIB);

static void add_suspect(struct fault *fault, struct suspect fresh) {
    size_t slot = 0;
    for (; slot < fault->suspect_count; slot++) {
        const struct suspect *known = &fault->suspects[slot];
        if (known->kernel == fresh.kernel && known->stack == fresh.stack &&
            known->history == fresh.history)
            break;
    }
    if (slot < fault->suspect_count)
        fault->suspects[slot].count += fresh.count;
    else if (slot < MOST_SUSPECTS)
        fault->suspects[fault->suspect_count++] = fresh;
    else
        fault->suspects_omitted += fresh.count;
}

/* With a mark after every launch, the first one without its mark is the one that was running. */
static bool add_running_launch(struct fault *fault, const struct stream_history *history,
                               uint64_t finished) {
    const struct burst *burst;
    if (!history->mark || history->marks_unreliable)
        return false;
    for (size_t age = 0; (burst = history_burst(history, age)); age++) {
        if (burst->first <= finished + 1) {
            add_suspect(fault, (struct suspect){burst->kernel, burst->stack, history, 1});
            return true;
        }
    }
    return false;
}

static void add_unfinished(struct fault *fault, const struct stream_history *history,
                           uint64_t finished) {
    uint64_t unlisted = history->launched;
    const struct burst *burst;
    for (size_t age = 0; unlisted > finished && (burst = history_burst(history, age)); age++) {
        uint64_t before = burst->first - 1 > finished ? burst->first - 1 : finished;
        if (before >= unlisted)
            continue;
        add_suspect(fault, (struct suspect){burst->kernel, burst->stack, history,
                                            (int64_t)(unlisted - before)});
        unlisted = before;
    }
    fault->suspects_omitted += (int64_t)(unlisted - finished);
}

struct fault *fault_add(const struct sighting *sighting) {
    struct fault fault = {.first = *sighting};
    bool all_marked = !session.was_paused && histories_are_complete();
    INTERN_EACH (struct stream_history, history, history_table) {
        uint64_t finished = history_finished(history);
        /* A launch that has not returned yet may be running already. */
        all_marked &= history->launching == 0;
        if (finished >= history->launched || add_running_launch(&fault, history, finished))
            continue;
        all_marked = false;
        add_unfinished(&fault, history, finished);
    }
    fault.certain = all_marked && fault.suspect_count == 1;
    return intern_add(&fault_table, &fault, sizeof fault.first.code, sizeof fault);
}

struct fault *fault_with_code(int code) {
    int64_t key = code;
    return intern_find(&fault_table, &key, sizeof key);
}

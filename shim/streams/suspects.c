#include "streams/suspects.h"

#include "base/clock.h"
#include "record/session.h"

#include <sys/param.h>

size_t unfinished_bursts(const struct stream_history *history, uint64_t finished) {
    size_t count = 0;
    for (const struct burst *burst;
         (burst = history_burst(history, count)) && burst->last > finished;)
        count++;
    return count;
}

int64_t unfinished_in(const struct burst *burst, uint64_t finished) {
    return MAX((int64_t)(burst->last - MAX(burst->first - 1, finished)), 0);
}

bool has_exact_counter(const struct stream_history *history) {
    return history->counter && !history->counter_has_gaps && !history_has_orphans(history);
}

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

/* Returns whether the one launch that was running is known. */
static bool add_unfinished(struct fault *fault, const struct stream_history *history) {
    uint64_t finished = history_finished_launches(history);
    int64_t unlisted = (int64_t)(history->given[LAUNCHES] - finished);
    size_t count = unfinished_bursts(history, finished);
    const struct burst *burst = count ? history_burst(history, count - 1) : NULL;
    if (burst && has_exact_counter(history) && burst->first <= finished + 1) {
        add_suspect(fault, (struct suspect){burst->kernel, burst->stack, history, 1});
        return true;
    }
    for (size_t age = 0; age < count; age++) {
        burst = history_burst(history, age);
        int64_t launches = unfinished_in(burst, finished);
        add_suspect(fault, (struct suspect){burst->kernel, burst->stack, history, launches});
        unlisted -= launches;
    }
    fault->suspects_omitted += MAX(unlisted, 0);
    return false;
}

static bool is_accounted_for(const struct stream_history *history, unsigned unloads) {
    const struct burst *newest = history_burst(history, 0);
    INTERN_EACH (const struct fault, fault, fault_table)
        if (fault->streams[history->index / 64] >> history->index % 64 & 1 &&
            (fault->unloads == unloads || !newest || newest->time_ns <= fault->recorded_ns))
            return true;
    return false;
}

static bool may_have_failed(const struct stream_history *history, struct fault_clues clues) {
    return !is_accounted_for(history, clues.unloads) &&
           !(history->context && clues.is_healthy(history->context));
}

static bool has_new_suspects(struct fault_clues clues) {
    INTERN_EACH (const struct stream_history, history, history_table)
        if (history_has_unfinished(history, LAUNCHES) && may_have_failed(history, clues))
            return true;
    return false;
}

static struct fault *latest_with_code(int code) {
    struct fault *latest = NULL;
    INTERN_EACH (struct fault, fault, fault_table)
        latest = fault->first.code == code ? fault : latest;
    return latest;
}

struct fault *fault_repeated_by(int code, struct fault_clues clues) {
    return latest_with_code(code) && !has_new_suspects(clues) ? latest_with_code(code) : NULL;
}

struct fault *fault_add(const struct sighting *sighting, struct fault_clues clues) {
    struct fault *latest = latest_with_code(sighting->code);
    bool has_suspects = has_new_suspects(clues);
    if (latest && !has_suspects) /* another thread has just added it */
        return latest_with_code(sighting->code);
    struct fault fault = {.first = *sighting, .unloads = clues.unloads};
    fault.first.ordinal = latest ? latest->first.ordinal + 1 : 0;
    bool is_exact = !session.was_paused && histories_are_complete();
    INTERN_EACH (struct stream_history, history, history_table) {
        /* Only rule a stream out in favour of another. */
        if (has_suspects && !may_have_failed(history, clues))
            continue;
        fault.streams[history->index / 64] |= (uint64_t)1 << history->index % 64;
        /* A launch that has not returned yet may be running already. */
        is_exact &= history->launches_under_way == 0;
        if (history_has_unfinished(history, LAUNCHES))
            is_exact &= add_unfinished(&fault, history);
    }
    fault.certain = is_exact && fault.suspect_count == 1;
    fault.recorded_ns = clock_ns() - session.start_ns;
    return intern_add(&fault_table, &fault, offsetof(struct sighting, name), sizeof fault);
}

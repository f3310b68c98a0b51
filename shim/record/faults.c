#include "record/faults.h"

#include "base/clock.h"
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

static bool is_accounted_for(const struct stream_history *history, unsigned unloads) {
    const struct burst *newest = history_burst(history, 0);
    INTERN_EACH (const struct fault, fault, fault_table)
        if (fault->streams[history->index / 64] >> history->index % 64 & 1 &&
            (fault->unloads == unloads || !newest || newest->time_ns <= fault->recorded_ns))
            return true;
    return false;
}

/* A destroyed stream has no context, though its launches may still run. */
static bool may_have_failed(const struct stream_history *history, struct fault_clues clues) {
    return !is_accounted_for(history, clues.unloads) &&
           !(history->context && clues.is_healthy(history->context));
}

static bool has_new_suspects(struct fault_clues clues) {
    INTERN_EACH (const struct stream_history, history, history_table)
        if (history_finished(history) < history->launched && may_have_failed(history, clues))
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
    bool all_marked = !session.was_paused && histories_are_complete();
    INTERN_EACH (struct stream_history, history, history_table) {
        /* Only rule a stream out in favour of another. */
        if (has_suspects && !may_have_failed(history, clues))
            continue;
        fault.streams[history->index / 64] |= (uint64_t)1 << history->index % 64;
        uint64_t finished = history_finished(history);
        /* A launch that has not returned yet may be running already. */
        all_marked &= history->launching == 0;
        if (finished >= history->launched || add_running_launch(&fault, history, finished))
            continue;
        all_marked = false;
        add_unfinished(&fault, history, finished);
    }
    fault.certain = all_marked && fault.suspect_count == 1;
    fault.recorded_ns = clock_ns() - session.start_ns;
    return intern_add(&fault_table, &fault, offsetof(struct sighting, name), sizeof fault);
}

#include "observers/work.h"

#include "base/options.h"
#include "gpu/kernels.h"
#include "gpu/polling.h"
#include "observers/overlap.h"
#include "record/graphs.h"

static struct work *work_of(const struct submission *work, uint32_t size_class) {
    const void *subject =
        work->type == WORK_KERNEL ? kernel_name((CUfunction)work->subject) : work->subject;
    return work_at((struct work_key){subject, work->type, size_class, work->line});
}

/* A kernel's handle can mean another kernel after an unload. */
static uint64_t key_of(const struct submission *work) {
    return ((uintptr_t)work->line << 16 | (work->type + 1) << 8 | size_class_of(work->size)) +
           LOAD(kernels_unloads) * 0x9e3779b97f4a0000U;
}

struct tally *work_known_tally(struct tallies *tallies, const struct submission *work) {
    return tally_find(tallies, work->subject, key_of(work));
}

struct tally *work_next_tally(struct tallies *tallies, const struct submission *work) {
    return tally_find_next(tallies, work->subject, key_of(work));
}

COLD static struct tally *add_tally(struct tallies **tallies, struct submission work) {
    if (!*tallies && !(*tallies = tallies_create(options.timing == TIMING_ALL, clock_ns())))
        return NULL;
    uint64_t key = key_of(&work);
    struct work *total = work_of(&work, size_class_of(work.size));
    struct tally *tally = total ? tally_add(*tallies, work.subject, key, total) : NULL;
    if (tally)
        tally->name = work.type == WORK_GRAPH ? "a graph" : total->key.subject;
    return tally;
}

struct tally *work_tally(struct tallies **tallies, const struct call *call,
                         const struct submission *work) {
    if (!call->recorded)
        return NULL;
    struct tally *tally = *tallies ? work_known_tally(*tallies, work) : NULL;
    return tally ? tally : add_tally(tallies, *work);
}

/* One line often instantiates graphs of very different lengths, so each gets a size at random. */
struct submission work_of_graph(const struct submission *launch) {
    enum { SIZES = 16 };
    uintptr_t handle = (uintptr_t)launch->subject;
    return (struct submission){WORK_GRAPH, graph_stack(handle), 2U << hash_mix(0, handle) % SIZES,
                               .stream = launch->stream};
}

static void note_first_stack(struct work *total, const struct call *call) {
    if (total->key.type == WORK_KERNEL && !total->first_stack &&
        LOAD(total->calls) + LOAD(total->captured) == 0)
        total->first_stack = call_stack(call);
}

void work_count_rarely(struct tallies *tallies, const struct call *call,
                       const struct submission *work, struct tally *tally, bool captured) {
    note_first_stack(whole_of(tally->work), call);
    if (captured)
        ADD(whole_of(tally->work)->captured, 1 + work->extra_items);
    else
        tally_count_and_draw(tallies, tally);
}

void work_add_amounts(struct work *total, const struct submission *work) {
    ADD(total->bytes, (int64_t)work->size);
    if (work->extra_items)
        ADD(total->extra_items, work->extra_items);
}

void work_count_untimed(const struct call *call, const struct submission *work, bool captured) {
    struct work *total = call->recorded ? work_of(work, NEVER_TIMED_CLASS) : NULL;
    if (!total)
        return;
    note_first_stack(total, call);
    if (captured) {
        ADD(total->captured, 1 + work->extra_items);
    } else {
        ADD(total->calls, 1);
        work_add_amounts(total, work);
    }
}

struct timing_under_way work_start_timing(struct lane **lane, const struct call *call,
                                          const struct submission *work, const struct tally *tally,
                                          struct destination to, placed_listener *on_placed) {
    struct context *context = options.timing == TIMING_OFF ? NULL : context_of_stream(work->stream);
    if (!context || context->type == CONTEXT_UNKNOWN)
        return (struct timing_under_way){0};
    if (work->type == WORK_KERNEL)
        kernel_load((CUfunction)work->subject);
    struct timed_call timed = {
        .work = tally->work,
        .thread = call->thread,
        .context = context,
        .stream = work->stream,
        .one_in = tally->one_in,
        .may_block = work->type == WORK_COPY || work->type == WORK_MEMSET,
        .beside_others = overlap_others_are_busy(context, to.history, work),
        .on_placed = on_placed,
    };
    const char *hazard = options.timing == TIMING_ALL
                             ? NULL
                             : overlap_hazard(context, to.history, work, tally, to.is_new);
    if (!hazard)
        return (struct timing_under_way){.sample = timer_start(lane, &timed)};
    STORE(whole_of(tally->work)->hazard, hazard);
    return (struct timing_under_way){.watch = polling_start(&timed)};
}

void work_stop_timing(struct timing_under_way timing, bool call_succeeded) {
    if (timing.sample)
        timer_stop(timing.sample, call_succeeded);
    if (timing.watch)
        polling_stop(timing.watch, call_succeeded);
}

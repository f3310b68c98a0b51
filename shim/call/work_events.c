/* Who hears of work, and of waiting for it. */
#include "base/options.h"
#include "call/events.h"
#include "gpu/capture.h"
#include "observers/compilation.h"
#include "observers/driver_memory.h"
#include "observers/idleness.h"
#include "observers/observers.h"
#include "observers/overlap.h"
#include "observers/program_ranges.h"
#include "observers/timeline.h"
#include "record/graphs.h"
#include "record/lines.h"

APART static int submit_and_time(struct call *call, struct submission work, struct tally *tally,
                                 struct destination to) {
    struct observers *own = observers_of(call);
    struct timing_under_way timing = {0};
    if (!to.is_captured)
        timing = work_start_timing(&own->lane, call, &work, tally, to,
                                   timeline_is_on ? timeline_add_work : NULL);
    int status = call_forward(call);
    work_stop_timing(timing, status == 0);
    if (status == 0)
        work_count_rarely(own->tallies, call, &work, tally, to.is_captured);
    return status;
}

/* What hears of all work that goes the long way, before it is given. */
static void announce_work(struct call *call, const struct submission *work, struct tally *tally,
                          struct stream_history *history) {
    struct observers *own = observers_of(call);
    if (UNLIKELY(!LOAD(call->thread->gives_work) || !LOAD(history->is_usual))) {
        history->is_usual = !history->is_marked && !options.ranges;
        idleness_note_work(call->thread, work);
    }
    advice_note_stream(&own->advice, call, history, tally);
}

static int submit(struct call *call, const struct submission *work, struct tally *tally,
                  struct stream_history *history, bool captured) {
    struct destination to = {history, captured, overlap_note_work(history, work->stream)};
    if (history)
        announce_work(call, work, tally, history);
    bool is_rare = UNLIKELY(captured || tally_is_due(tally));
    int status = is_rare ? submit_and_time(call, *work, tally, to) : call_forward(call);
    if (status == 0 && !is_rare)
        tally_count(tally);
    if (UNLIKELY(options.ranges) && status == 0 && !captured)
        program_ranges_note_work(tally->work, call_is_in_backward_pass(call));
    return status;
}

static struct submission with_line(const struct call *call, struct submission work) {
    work.line = call->recorded ? call_line(call) : NULL;
    return work;
}

APART static int launch_in_full(struct call *call, struct submission work) {
    work = with_line(call, work);
    struct observers *own = observers_of(call);
    bool is_known = own->tallies && work_known_tally(own->tallies, &work);
    struct tally *tally = work_tally(&own->tallies, call, &work);
    if (!tally)
        return call_forward(call);
    /* A first launch can make the driver load code, and reserve local memory. */
    bool may_allocate =
        work.type == WORK_GRAPH && graph_any_allocation(); /* for the ledger to count */
    struct context *context = is_known || may_allocate ? NULL : context_current();
    struct gauge gauge = gauge_start(
        context && gauge_is_first_use(context, work.subject, USE_LAUNCH) ? context : NULL);
    if (labels_are_wanted)
        label_with_kernel(&own->label, call, work.type == WORK_GRAPH ? "graph" : tally->name);
    bool captured = capture_takes(work.stream);
    struct stream_history *history =
        captured ? NULL : progress_before_launch(&own->history, call, work.stream);
    if (history && work.is_dependent)
        overlap_note_dependent_launch(history);
    int64_t start_ns = gauge.context ? clock_ns() : 0;
    int status = submit(call, &work, tally, history, captured);
    if (status == 0 && gauge.context && work.type == WORK_KERNEL)
        compilation_note_library(call, clock_ns() - start_ns, NULL, (CUkernel)work.subject);
    if (history)
        progress_after_launch(history, call, work.stream, status == 0 ? tally : NULL, work.line);
    if (status == 0 && !captured)
        advice_note_launch(&own->advice);
    if (status == 0 && gauge.context)
        driver_memory_add_to_library(call, NULL,
                                     work.type == WORK_KERNEL ? (CUkernel)work.subject : NULL,
                                     driver_memory_charge(call, gauge));
    return status;
}

/* Nearly every launch is of a known kernel, on the stream of the last, and is not timed. */
struct usual_launch {
    struct stream_history *history;
    struct tally *tally;
    const struct stack *line;
};

static bool begin_usual_launch(const struct call *call, struct submission work,
                               struct usual_launch *usual) {
    struct observers *own = observers_of(call);
    struct stream_history *history = progress_if_usual(own->history, work.stream);
    if (UNLIKELY(!history) || UNLIKELY(LOAD(captures_under_way)))
        return false;
    work.line = call_line(call);
    struct tally *tally = work_next_tally(own->tallies, &work);
    if (UNLIKELY(!tally) || UNLIKELY(tally_is_due(tally)))
        return false;
    if (UNLIKELY(work.is_dependent))
        overlap_note_dependent_launch(history);
    *usual = (struct usual_launch){history, tally, work.line};
    return true;
}

static void count_usual_launch(const struct call *call, const struct usual_launch *usual) {
    tally_count(usual->tally);
    advice_note_launch(&observers_of(call)->advice);
    progress_add(usual->history, call, usual->tally, usual->line);
}

int event_launch(struct call *call, const struct submission *work) {
    struct usual_launch usual;
    if (UNLIKELY(here.usual_status || !call->recorded || !begin_usual_launch(call, *work, &usual)))
        return launch_in_full(call, *work);
    int status = call_forward(call);
    if (LIKELY(status == 0))
        count_usual_launch(call, &usual);
    return status;
}

struct inner_launch {
    struct usual_launch usual;
    const struct function *enclosing;
};
_Static_assert(sizeof(struct inner_launch) <= NOTE_SIZE, "it lies in the stub's frame");

int event_inner_launch(const struct function *function, const struct arch_frame *frame,
                       const struct submission *work, struct inner_launch *note) {
    if (UNLIKELY(!call_is_usual_inner(function, frame)))
        return ARCH_DECLINED;
    struct call call = {.thread = here.thread}; /* all that a usual launch reads */
    int program_errno = *here.errno_address;
    bool is_usual = begin_usual_launch(&call, *work, &note->usual);
    *here.errno_address = program_errno;
    if (UNLIKELY(!is_usual))
        return ARCH_DECLINED;
    note->enclosing = call.thread->outermost.innermost;
    call.thread->outermost.innermost = function;
    return function->words;
}

HOT int launch_end_inner(const struct hook *hook, const struct arch_frame *frame,
                         const struct inner_launch *note, int status) {
    struct call call = {.thread = here.thread};
    call.thread->outermost.innermost = note->enclosing;
    if (UNLIKELY(status != 0))
        return call_inner_failed(hook, frame, status);
    count_usual_launch(&call, &note->usual);
    return 0;
}

int event_launch_graph(struct call *call, const struct submission *work) {
    struct submission by_site = work_of_graph(work);
    int status = event_launch(call, &by_site);
    if (status == 0 && !capture_takes(work->stream))
        graph_launched((uintptr_t)work->subject, call_time(call));
    return status;
}

static int transfer(struct call *call, const struct submission *work) {
    struct observers *own = observers_of(call);
    struct tally *tally = work_tally(&own->tallies, call, work);
    event_sized(call, work->size, work->subject);
    if (!tally)
        return call_forward(call);
    bool captured = capture_takes(work->stream);
    struct stream_history *history =
        captured ? NULL : progress_of_stream(&own->transfer_history, call, work->stream);
    progress_before_transfer(history, call, work->line);
    int status = submit(call, work, tally, history, captured);
    progress_after_transfer(history, work->stream, status == 0, work->type == WORK_COPY);
    if (status == 0 && !captured)
        work_add_amounts(whole_of(tally->work), work);
    return status;
}

HOT APART int event_transfer(struct call *call, const struct submission *given) {
    struct submission work = with_line(call, *given);
    return transfer(call, &work);
}

int event_copy(struct call *call, const struct submission *given, struct copy_traits traits) {
    struct observers *own = observers_of(call);
    struct submission work = with_line(call, *given);
    struct awaited awaited = {0};
    if (traits.finishes_stream)
        awaited = progress_before_stream_wait(own->history, call, work.stream);
    int64_t start_ns = traits.may_wait ? quick_clock_ns(&call->thread->clock) : 0;
    int status = transfer(call, &work);
    if (status != 0 || capture_takes(work.stream))
        return status;
    if (traits.may_wait && call->recorded)
        line_add_wait(work.line, quick_clock_ns(&call->thread->clock) - start_ns);
    progress_after_wait(awaited);
    advice_note_copy(&own->advice, call, work.size, traits);
    return status;
}

void event_submitted_together(struct call *call, const struct submission *work) {
    work_count_untimed(call, work, capture_takes(work->stream));
}

int event_wait(struct call *call, struct host_wait wait) {
    struct observers *own = observers_of(call);
    struct awaited awaited = wait.stream
                                 ? progress_before_stream_wait(own->history, call, wait.stream)
                                 : progress_before_context_wait(wait.context);
    bool is_timed = !wait.only_asks && call->recorded;
    if (is_timed)
        advice_before_wait(&own->advice);
    int64_t start_ns = is_timed ? quick_clock_ns(&call->thread->clock) : 0;
    int status = call_forward(call);
    if (is_timed) {
        int64_t waited_ns = quick_clock_ns(&call->thread->clock) - start_ns;
        line_add_wait(call_line(call), waited_ns);
    }
    if (status != 0)
        return status;
    progress_after_wait(awaited);
    timer_collect(own->lane); /* now: a later kernel fault would make the readings unreadable */
    if (!wait.only_asks)
        advice_note_wait(&own->advice, call);
    return status;
}

int event_query(struct call *call) {
    int status = call_forward(call);
    if (status == 0)
        advice_note_query(&observers_of(call)->advice, call);
    return status;
}

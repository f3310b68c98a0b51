#include "observers/work.h"

#include "base/options.h"
#include "gpu/capture.h"
#include "gpu/kernels.h"
#include "gpu/progress.h"
#include "gpu/timer.h"
#include "observers/advice.h"
#include "observers/timeline.h"

static struct sample *start_if_drawn(struct call *call, const struct submission *submission,
                                     struct work *work, CUstream stream) {
    if (options.timing == TIMING_OFF)
        return NULL;
    unsigned one_in = options.timing == TIMING_ALL ? 1 : work_draw(work, call->thread);
    if (one_in == 0)
        return NULL;
    if (submission->kernel)
        kernel_load(submission->kernel);
    bool may_block = submission->key.type == WORK_COPY || submission->key.type == WORK_MEMSET;
    return timer_start(call->thread,
                       &(struct timed_call){work, one_in, stream, may_block,
                                            timeline_is_on ? timeline_add_work : NULL});
}

static void count(struct call *call, const struct submission *submission, struct work *work,
                  bool captured) {
    int64_t earlier;
    if (captured) {
        earlier = ADD(work->captured, 1 + submission->extra_items);
    } else {
        earlier = ADD(work->calls, 1);
        if (submission->bytes)
            ADD(work->bytes, submission->bytes);
        if (submission->extra_items)
            ADD(work->extra_items, submission->extra_items);
    }
    if (UNLIKELY(earlier == 0) && submission->key.type == WORK_KERNEL && !work->first_stack)
        work->first_stack = call_stack(call);
}

static void finish_launch(struct call *call, const struct submission *submission,
                          struct queue *queue, bool succeeded) {

    struct launch launch = {.stream = call_stream(call, submission->stream)};
    if (succeeded) {
        launch.kernel = submission->key.type == WORK_KERNEL ? submission->key.subject : "a graph";
        launch.stack = options.blame ? call_expendable_stack(call) : call_short_stack(call);
        launch.time_ns = call_time(call);
        habits_note_launch(call->thread);
    }
    progress_after_launch(queue, &launch);
}

CUresult submit(struct call *call, const struct submission *submission) {
    struct work *work = call->recorded ? work_at(submission->key) : NULL;
    if (!work)
        return call_forward(call);
    CUstream stream = call_stream(call, submission->stream);
    bool captured = capture_takes(stream);
    bool is_launch = submission->key.type == WORK_KERNEL || submission->key.type == WORK_GRAPH;
    struct queue *queue =
        is_launch && !captured ? progress_before_launch(call->thread, stream) : NULL;
    struct sample *sample = captured ? NULL : start_if_drawn(call, submission, work, stream);
    CUresult status = call_forward(call);
    if (sample)
        timer_stop(sample, status == CUDA_SUCCESS);
    if (queue)
        finish_launch(call, submission, queue, status == CUDA_SUCCESS);
    if (status == CUDA_SUCCESS)
        count(call, submission, work, captured);
    return status;
}

void count_untimed(struct call *call, const struct submission *submission) {
    struct work_key key = submission->key;
    key.size_class = NEVER_TIMED_CLASS;
    struct work *work = call->recorded ? work_at(key) : NULL;
    if (work)
        count(call, submission, work, capture_takes(call_stream(call, submission->stream)));
}

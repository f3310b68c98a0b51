#include "observers/timing.h"

#include "base/options.h"
#include "gpu/kernels.h"

struct sample *timing_start(struct lane **lane, const struct call *call,
                            const struct submission *work, const struct tally *tally,
                            void (*on_placed)(const struct placed_reading *)) {
    if (options.timing == TIMING_OFF)
        return NULL;
    if (work->type == WORK_KERNEL)
        kernel_load((CUfunction)work->subject);
    bool may_block = work->type == WORK_COPY || work->type == WORK_MEMSET;
    return timer_start(
        lane, call->thread,
        &(struct timed_call){tally->work, tally->one_in, work->stream, may_block, on_placed});
}

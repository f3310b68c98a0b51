/* Which of a stall's suspects the GPU is really running, going by the events that time them. */
#include "hangs/stalls.h"
#include "record/session.h"
#include "support/own_thread.h"
#include "timing/timing.h"

enum { MOST_RUNNING = 32 };

static PER_PROCESS struct helper_task task;
/* Only the task touches these while it runs. */
static PER_PROCESS struct timed_call running[MOST_RUNNING];
static PER_PROCESS size_t running_count;

static void note_running(const struct timed_call *call) {
    if (running_count < MOST_RUNNING)
        running[running_count++] = *call;
}

static void ask(void) {
    running_count = 0;
    timing_find_running(note_running);
}

static bool is_running(const struct suspect *suspect) {
    for (size_t i = 0; i < running_count; i++)
        if (running[i].work->key.subject == suspect->kernel &&
            running[i].given.history == suspect->history)
            return true;
    return false;
}

void narrow_to_running(struct stall *stall) {
    size_t kept = 0;
    if (stall->suspects.count < 2 || session.exiting || task.is_running ||
        !own_thread_run(&task, ask, 200 * MILLISECOND))
        return;
    LIST_EACH (suspect, stall->suspects)
        if (is_running(suspect))
            stall->suspects.items[kept++] = *suspect;
    stall->suspects.count = kept ? kept : stall->suspects.count;
}

#include "hangs/moment.h"

#include "hangs/running.h"
#include "support/own_stack.h"

/* PyTorch lingers for a minute after a time-out, and a launcher for 30 s after its signal. */
static const int64_t LIFE_NS = 300 * SECOND;
/* After an abort, the threads that it has freed run on until they notice. */
enum { CALLS_AFTER_ABORT = 16, MOST_KEPT = 64 };

static PER_PROCESS _Atomic(const struct moment *) kept;
static PER_PROCESS atomic_uint kept_count; /* none is freed, since a report may be reading it */

static void copy_communicators(struct arena *arena, struct moment *moment) {
    struct arena_map positions = {0};
    INTERN_EACH (struct communicator, communicator, communicator_table) {
        struct communicator_copy *copy = LIST_ADD(arena, moment->communicators);
        bool is_locked = lock_within(&communicator->lock, 50 * MILLISECOND);
        copy->serial = communicator->serial;
        copy->state = communicator->state;
        if (is_locked)
            lock_release(&communicator->lock);
        copy->state.is_miscounted |= !is_locked;
        *arena_map_at(arena, &positions, &copy->serial, sizeof copy->serial) =
            moment->communicators.count;
    }
    INTERN_EACH (const struct transfers, transfers, transfers_table) {
        struct communicator *owner = (struct communicator *)transfers->key.communicator;
        size_t position = *arena_map_at(arena, &positions, &owner->serial, sizeof owner->serial);
        struct communicator_copy *copy =
            position ? &moment->communicators.items[position - 1] : NULL;
        if (!copy || copy->state.is_miscounted)
            continue;
        struct transfers *room = LIST_ADD(arena, copy->transfers);
        if (lock_within(&owner->lock, 50 * MILLISECOND)) {
            *room = *transfers;
            lock_release(&owner->lock);
        } else {
            copy->state.is_miscounted = true;
        }
    }
}

/* Starting a thread calls malloc, which one that has waited in CUDA for so long is not inside. */
static bool may_start_thread(struct moment_flags flags, const struct stall *stall) {
    return flags.may_lock &&
           (flags.is_snapshot || (stall->call && stall->thread == flags.interruption.thread &&
                                  !flags.interruption.is_own_failure));
}

static struct moment *take(struct arena *arena, struct moment_flags flags) {
    struct moment *moment = arena_alloc(arena, sizeof *moment);
    moment->patience_ns = stall_patience(flags.is_routine);
    moment->calls = communication.calls;
    moment->communicators_made = communication.made;
    copy_communicators(arena, moment);
    if (flags.with_threads) {
        moment->stalls = stalls_find(arena, moment->patience_ns);
        moment->threads = whereabouts_of_threads(arena, flags.interruption, flags.may_lock);
    }
    moment->time_ns = clock_ns();
    return moment;
}

static const struct moment *valid_moment(void) {
    const struct moment *moment = kept;
    bool stands = moment && clock_ns() - moment->time_ns < LIFE_NS &&
                  communication.made == moment->communicators_made &&
                  communication.calls <= moment->calls + moment->calls_to_come;
    return stands ? moment : NULL;
}

const struct moment *moment_for_report(struct arena *arena, struct moment_flags flags) {
    const struct moment *moment = valid_moment();
    if (moment)
        return moment;
    moment = take(arena, flags);
    LIST_EACH (stall, moment->stalls)
        if (may_start_thread(flags, stall))
            narrow_to_running(stall);
    return moment;
}

struct keeping {
    const char *occasion;
    int64_t calls_to_come;
    struct interruption interruption;
};

static void take_and_keep(struct arena *arena, void *argument) {
    const struct keeping *keeping = argument;
    struct moment *moment =
        take(arena,
             (struct moment_flags){keeping->interruption, .with_threads = true, .may_lock = true});
    moment->occasion = keeping->occasion;
    moment->calls_to_come = keeping->calls_to_come;
    kept = moment;
}

static void keep_in_lasting_arena(struct arena *unused, void *keeping) {
    (void)unused;
    struct arena arena = {0};
    if (!arena_try(&arena, take_and_keep, keeping))
        arena_release(&arena);
}

static void keep(struct keeping keeping) {
    if (!valid_moment() && kept_count++ < MOST_KEPT)
        run_on_own_stack(keep_in_lasting_arena, &keeping);
}

/* Some programs abort their communicators whenever they end. */
void moment_keep_for_abort(void) {
    if (communication.made && clock_ns() - communication.newest_ns >= stall_patience(false))
        keep((struct keeping){"abort", .calls_to_come = CALLS_AFTER_ABORT});
}

void moment_keep_for_interrupt(struct interruption interruption) {
    keep((struct keeping){"interrupt", .interruption = interruption});
}

#include "observers/standstill.h"

#include "base/clock.h"
#include "observers/wait_kind.h"
#include "record/loops.h"
#include "stack/python.h"
#include "support/intern.h"
#include "support/process.h"

#include <sys/param.h>

static const int64_t SHORTEST_STANDSTILL = 2 * SECOND, LIFE_AFTER_SIGNAL = 60 * SECOND;
/* A look reads stacks. After the first ones it is rare, unless the pause has grown long. */
static const int64_t LONG_PAUSE = 100 * MILLISECOND;
enum { FIRST_LOOKS = 64, SAMPLES_PER_LOOK = 32 };
/* Work in fewer samples, which are about a second's, may be a server's warm-up or a clean-up. */
enum { SAMPLES_OF_REAL_WORK = 100 };
enum { TIMES_LONGER = 10, MOST_WATCHED = 16 };

DETAIL_TABLE(places, "places at which the host waited");

/* A pause is a stretch without work. */
struct place_of_wait {
    uint64_t stack; /* its hash */
    uint64_t pause; /* the number of the last in which a thread was here */
    int64_t stay_ns, longest_earlier_ns;
    bool is_usual; /* a thread was here in an earlier pause */
};

/* Only the sampling thread uses this. */
static PER_PROCESS struct {
    uint64_t pause, idle_samples;
    int64_t worked_ns, next_look_ns;
    struct stay {
        pid_t thread;
        struct place_of_wait *place;
        int64_t since_ns;
    } stays[MOST_WATCHED];
} watch;

static PER_PROCESS atomic_int_least64_t working_samples, working_samples_at_signal, last_work_ns;
/* Whoever exchanges `present` owns it. One that a signal found is never freed. */
static PER_PROCESS _Atomic(struct standstill *) present, at_signal;

static void replace_present(struct standstill *fresh) {
    struct standstill *old = atomic_exchange(&present, fresh);
    if (old) {
        struct arena arena = old->arena;
        arena_release(&arena);
    }
}

static uint64_t hash_of(const struct stack *stack) {
    uint64_t hash = hash_bytes(stack->frames, stack->native_count * sizeof *stack->frames);
    for (size_t i = 0; i < stack->python_count; i++) {
        const struct python_frame_key *key = &stack_python_frame(stack, i)->key;
        hash = hash_mix(hash + (uint64_t)key->line, hash_bytes(key->file, strlen(key->file)));
    }
    return hash;
}

static struct stay *stay_of(pid_t thread) {
    for (struct stay *stay = watch.stays; stay < watch.stays + MOST_WATCHED; stay++)
        if (thread && (!stay->thread || stay->thread == thread))
            return stay;
    return NULL;
}

static void note_place(const struct whereabouts *thread, int64_t now_ns) {
    uint64_t hash = hash_of(thread->stack);
    struct place_of_wait *place = intern(&places, &hash, sizeof hash, sizeof *place);
    struct stay *stay = stay_of(thread->thread);
    if (!stay)
        return;
    if (!stay->thread || stay->place != place)
        *stay = (struct stay){thread->thread, place, stay->thread ? now_ns : watch.worked_ns};
    if (!place)
        return;
    if (place->pause && place->pause != watch.pause) {
        place->is_usual = true;
        place->longest_earlier_ns = MAX(place->longest_earlier_ns, place->stay_ns);
    }
    place->pause = watch.pause;
    place->stay_ns = now_ns - stay->since_ns;
}

static bool trains(pid_t thread) {
    LOOP_EACH(loop)
    if (loop->is_training && loop->thread && loop->thread->id == thread)
        return true;
    return false;
}

enum state { MOVING, IDLE, PERHAPS_STUCK, STUCK };

static enum state state_of(const struct whereabouts *thread, const struct stay *stay,
                           int64_t now_ns) {
    const struct place_of_wait *place = stay ? stay->place : NULL;
    if (!place || thread->call || now_ns - stay->since_ns < SHORTEST_STANDSTILL)
        return MOVING;
    enum wait_kind kind = wait_kind_of(thread);
    bool is_far_longer = place->stay_ns > TIMES_LONGER * place->longest_earlier_ns;
    /* No server waits for its requests in these two ways. A job's first batch may be slow. */
    if (kind == WAITS_FOR_LOCK || (kind == WAITS_FOR_LOADER && place->is_usual))
        return is_far_longer ? STUCK : MOVING;
    /* A server may wait for any time where it usually does, but a training loop may not. */
    bool is_usual = place->is_usual && !(is_far_longer && trains(thread->thread));
    if (is_usual || kind == WAITS_FOR_TIME || kind == WAITS_FOR_INPUT ||
        (thread->stack->python_count && !stack_has_users_python_frame(thread->stack)))
        return IDLE;
    if (kind == WAITS_LIKE_LOCK || kind == WAITS_FOR_LOADER)
        return STUCK;
    return working_samples >= SAMPLES_OF_REAL_WORK ? PERHAPS_STUCK : MOVING;
}

static bool is_watched(const struct whereabouts *thread) {
    return thread->gives_work || thread->thread == process.pid;
}

/* Marks the threads that stand still, and returns whether there are any. A doubtful one does not
 * count beside a sign of a server. */
static bool mark_still(whereabouts_list threads, int64_t now_ns) {
    bool looks_like_server = false, any = false;
    LIST_EACH (thread, threads) {
        const struct stay *stay = is_watched(thread) ? stay_of(thread->thread) : NULL;
        enum state state = state_of(thread, stay, now_ns);
        looks_like_server |=
            (state == IDLE && thread->gives_work) || wait_kind_of(thread) == WAITS_FOR_INPUT;
        thread->still_since_ns = stay && state >= PERHAPS_STUCK ? stay->since_ns : 0;
        thread->may_be_idle = state == PERHAPS_STUCK;
    }
    LIST_EACH (thread, threads) {
        if (thread->may_be_idle && looks_like_server)
            thread->still_since_ns = 0;
        any |= thread->still_since_ns != 0;
    }
    return any;
}

static bool may_wait_for_workers(whereabouts_list threads) {
    LIST_EACH (thread, threads)
        if (thread->still_since_ns &&
            (thread->may_be_idle || wait_kind_of(thread) == WAITS_FOR_LOADER))
            return true;
    return false;
}

static void find_standstill(struct arena *arena, void *found) {
    whereabouts_list threads = whereabouts_of_threads(arena, (struct interruption){0}, true);
    int64_t now_ns = clock_ns();
    LIST_EACH (thread, threads)
        if (is_watched(thread))
            note_place(thread, now_ns);
    if (!mark_still(threads, now_ns))
        return;
    if (may_wait_for_workers(threads))
        add_forked_workers(arena, &threads);
    *(struct standstill **)found =
        arena_copy(arena, &(struct standstill){.threads = threads}, sizeof(struct standstill));
}

static void look_closely(void) {
    struct arena arena = {0};
    struct standstill *found = NULL;
    arena_try(&arena, find_standstill, &found);
    if (found)
        found->arena = arena;
    else
        arena_release(&arena);
    replace_present(found);
}

static void note_work(int64_t now_ns) {
    working_samples++;
    watch.pause++;
    last_work_ns = watch.worked_ns = now_ns;
    watch.next_look_ns = now_ns + LONG_PAUSE;
    memset(watch.stays, 0, sizeof watch.stays);
    replace_present(NULL);
}

void standstill_note_sample(struct arena *arena, bool has_work) {
    int64_t now_ns = clock_ns(), pause_ns = now_ns - watch.worked_ns;
    watch.idle_samples += !has_work;
    if (has_work || !watch.pause) {
        note_work(now_ns);
    } else if (pause_ns >= SHORTEST_STANDSTILL) {
        look_closely();
    } else if (watch.idle_samples < FIRST_LOOKS || watch.idle_samples % SAMPLES_PER_LOOK == 0 ||
               now_ns >= watch.next_look_ns) {
        whereabouts_list threads = whereabouts_of_givers(arena);
        LIST_EACH (thread, threads)
            note_place(thread, now_ns);
        watch.next_look_ns = now_ns + MAX(pause_ns / 2, LONG_PAUSE);
    }
}

const struct standstill *standstill_at_signal(void) {
    const struct standstill *found = at_signal;
    return found && clock_ns() - found->ended_ns < LIFE_AFTER_SIGNAL &&
                   working_samples - working_samples_at_signal < SAMPLES_OF_REAL_WORK
               ? found
               : NULL;
}

static PER_PROCESS atomic_int_least64_t signal_ns, first_signal_ns;

bool standstill_saw_signal(void) {
    return signal_ns && clock_ns() - signal_ns < LIFE_AFTER_SIGNAL;
}

bool standstill_signal_came_by(int64_t time_ns) {
    return standstill_saw_signal() && first_signal_ns <= time_ns;
}

bool standstill_signal_met_work(void) {
    return standstill_saw_signal() && signal_ns - last_work_ns < SHORTEST_STANDSTILL;
}

/* Python ends itself with a second SIGINT, and its clean-up may hang too: the first one counts. */
void standstill_note_signal(void) {
    if (!standstill_saw_signal())
        first_signal_ns = clock_ns();
    signal_ns = clock_ns();
    struct standstill *found = standstill_at_signal() ? NULL : atomic_exchange(&present, NULL);
    if (!found)
        return;
    found->ended_ns = clock_ns();
    working_samples_at_signal = LOAD(working_samples);
    at_signal = found;
}

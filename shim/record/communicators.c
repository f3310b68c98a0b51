#include "record/communicators.h"

#include "support/handle_map.h"
#include "support/peek.h"

DETAIL_TABLE(communicator_table, "communicators");
DETAIL_TABLE(transfers_table, "peers of sends and receives");
DETAIL_TABLE(handle_table, "handles of communicators");

PER_PROCESS struct communication communication;

/* With NCCL_COMM_ID set, all of a job's communicators have one unique id, so they are numbered too.
 * Only those of the same rank count, since a process may hold several ranks. */
static uint64_t id_for(uint64_t seed, struct membership own) {
    uint64_t earlier = 0;
    INTERN_EACH (struct communicator, other, communicator_table) {
        lock_take(&other->lock);
        earlier += other->seed == seed && other->state.membership.rank == own.rank &&
                   other->state.membership.parent == own.parent;
        lock_release(&other->lock);
    }
    return hash_mix(seed, earlier);
}

static void note_call(int64_t time_ns, int change) {
    ADD(communication.calls, change);
    STORE(communication.newest_ns, time_ns);
}

struct communicator *communicator_add(struct membership membership, struct communicator *parent,
                                      struct operation made_by) {
    uint64_t seed = membership.seed, serial = ++communication.made;
    if (parent)
        seed = hash_mix(hash_mix(parent->state.id, membership.is_split ? parent->splits : 0), seed);
    uint64_t id = id_for(seed, membership);
    struct communicator *added = intern(&communicator_table, &serial, sizeof serial, sizeof *added);
    if (!added)
        return NULL;
    lock_take(&added->lock);
    added->seed = seed;
    added->state.id = id;
    added->state.life = COMMUNICATOR_LIVE;
    added->state.membership = membership;
    added->state.made_by = made_by;
    lock_release(&added->lock);
    note_call(made_by.time_ns, 1);
    return added;
}

void communicator_bind(uintptr_t handle, struct communicator *communicator) {
    if (!handle_map_set(&handle_table, (void *)handle, communicator) && communicator)
        communicator_doubt(communicator);
}

/* Reads the outputs with peek(), since the program may have left the frame that held one. */
COLD static struct communicator *find_among_awaited(uintptr_t handle) {
    INTERN_EACH (struct communicator, awaited, communicator_table) {
        void *const *output = awaited->awaited_output;
        if (output && peek_word((uintptr_t)output) == handle) {
            awaited->awaited_output = NULL;
            communicator_bind(handle, awaited);
            return awaited;
        }
    }
    INTERN_EACH (struct communicator, awaited, communicator_table)
        if (awaited->awaited_output)
            communicator_doubt(awaited);
    return NULL;
}

struct communicator *communicator_of(uintptr_t handle) {
    struct communicator *found = handle_map_get(&handle_table, (void *)handle);
    return found || !handle ? found : find_among_awaited(handle);
}

void communicator_count(struct communicator *communicator, const struct exchange *exchange,
                        struct operation operation, pid_t thread, int change) {
    struct communicator_state *state = &communicator->state;
    struct transfers_key key = {communicator, exchange->peer, exchange->type == EXCHANGE_SEND};
    bool is_collective = exchange->type == EXCHANGE_COLLECTIVE;
    struct transfers *transfers =
        is_collective ? NULL : intern(&transfers_table, &key, sizeof key, sizeof *transfers);
    lock_take(&communicator->lock);
    state->thread = thread;
    if (is_collective) {
        if (change > 0)
            state->history[state->count % COLLECTIVES_KEPT] = operation;
        state->count += change;
    } else if (transfers) {
        /* A failure leaves the newest unknown. */
        transfers->newest = change > 0 ? operation : (struct operation){0};
        transfers->count += change;
    } else {
        state->is_miscounted = true;
    }
    lock_release(&communicator->lock);
    note_call(operation.time_ns, change);
}

void communicator_count_captured(struct communicator *communicator) {
    lock_take(&communicator->lock);
    communicator->state.captured++;
    lock_release(&communicator->lock);
}

void communicator_doubt(struct communicator *communicator) {
    lock_take(&communicator->lock);
    communicator->state.is_miscounted = true;
    lock_release(&communicator->lock);
}

void communicator_end(struct communicator *communicator, bool is_abort) {
    lock_take(&communicator->lock);
    communicator->state.life = is_abort ? COMMUNICATOR_ABORTED : COMMUNICATOR_DESTROYED;
    lock_release(&communicator->lock);
}

/* Whether this process is being recorded, and how well the shim can see it. */
#pragma once

#include "base/lock.h"
#include "support/intern.h"
#include "table/hooks.h"

enum session_state {
    SESSION_IDLE, /* CUDA has not been used: stay silent */
    SESSION_RECORDING,
    SESSION_PAUSED,
};

struct session {
    _Atomic enum session_state state;
    int64_t start_ns;
    atomic_bool exiting;
    atomic_bool route_used[ROUTE_COUNT];
    atomic_bool runtime_did_work; /* which must have reached the driver too */
    atomic_bool was_paused;
    atomic_bool was_interrupted; /* and calls went unrecorded for it */
};
extern struct session session;

/* Calls `prepare` and starts recording, unless another thread has. Returns whether it did. */
bool session_begin(void (*prepare)(void));

/* Pauses nest: recording goes on when each has been resumed. */
void session_change_pauses(int change);

static inline void session_note_route(enum route route) {
    if (!LOAD(session.route_used[route]))
        STORE(session.route_used[route], true);
}

/* Something the shim knows it cannot see. Such a run is not called clean, unless the suppressions
 * hold the name. The text says what was not seen, and the cure. */
PRINTF_LIKE(2) void blind_spot_add(const char *name, const char *format, ...);
/* A record is the name and then the text, each terminated. */
extern const struct intern_table blind_spot_table;

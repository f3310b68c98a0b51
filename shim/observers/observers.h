/* A thread's whole record: what the path keeps, then what each observer does. */
#pragma once

#include "failures/outcome.h"
#include "observers/advice.h"
#include "observers/label.h"
#include "observers/objects.h"
#include "observers/progress.h"
#include "observers/work.h"

struct observers {
    struct thread thread;
    struct tallies *tallies;
    struct stream_history *history; /* of the last launch */
    struct advice_state advice;
    struct lane *lane;                       /* the timer's, from the last timed call */
    struct stream_history *transfer_history; /* of the last copy or memset */
    struct objects_state objects;
    struct failure_state failures;
    struct label label;
};

static inline struct observers *observers_of(const struct call *call) {
    return (struct observers *)call->thread;
}

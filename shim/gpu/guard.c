#include "gpu/guard.h"

#include "base/clock.h"
#include "record/session.h"
#include "support/own_thread.h"

#include <assert.h>

bool guard_enter(struct guard *guard) {
    if (guard->closers > 0)
        return false;
    guard->users++;
    if (guard->closers == 0 && !(session.exiting && own_thread_is_current()))
        return true;
    guard->users--;
    return false;
}

void guard_leave(struct guard *guard) {
    assert(guard->users > 0);
    guard->users--;
}

void guard_close(struct guard *guard) {
    guard->closers++;
    own_thread_await_zero(&guard->users, 50 * MICROSECOND);
}

void guard_open(struct guard *guard) {
    assert(guard->closers > 0);
    guard->closers--;
}

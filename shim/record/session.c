#include "record/session.h"

PER_PROCESS struct session session;

static int pauses; /* kept across fork */
static PER_PROCESS struct lock changing;

static void update_state(void) {
    session.was_paused |= pauses > 0;
    session.state = pauses > 0 ? SESSION_PAUSED : SESSION_RECORDING;
}

bool session_begin(void (*prepare)(void)) {
    lock_take(&changing);
    bool is_first = session.state == SESSION_IDLE;
    if (is_first) {
        prepare();
        update_state();
    }
    lock_release(&changing);
    return is_first;
}

void session_change_pauses(int change) {
    lock_take(&changing);
    pauses = pauses + change > 0 ? pauses + change : 0;
    if (session.state != SESSION_IDLE)
        update_state();
    if (session.state == SESSION_PAUSED)
        hooks_close();
    lock_release(&changing);
}

/* Kept across fork: what was not hooked in the parent is not hooked in the child. */
static struct intern_state blind_spots_state;
const struct intern_table blind_spot_table = {"blind spots", 16 * KIB, &blind_spots_state, false};

void blind_spot_add(const char *format, ...) {
    char text[512];
    FORMAT_INTO(text, sizeof text, format);
    intern(&blind_spot_table, text, strlen(text) + 1, strlen(text) + 1);
}

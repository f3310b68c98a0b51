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
const struct intern_table blind_spot_table = {"blind spots", &blind_spots_state,
                                              .only_details = false};

void blind_spot_add(const char *name, const char *format, ...) {
    char record[512], *text = stpcpy(record, name) + 1;
    FORMAT_INTO(text, sizeof record - (size_t)(text - record), format);
    size_t size = (size_t)(text - record) + strlen(text) + 1;
    intern(&blind_spot_table, record, size, size);
}

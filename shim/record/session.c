#include "record/session.h"

#include <stdarg.h>
#include <stdio.h>

PER_PROCESS struct session session;

/* Kept across fork: what was not hooked in the parent is not hooked in the child. */
static struct intern_state blind_spots_state;
static const struct intern_table blind_spots = {"blind spots", 16 * KIB, &blind_spots_state, false};

void blind_spot_add(const char *format, ...) {
    char text[512];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    intern(&blind_spots, text, strlen(text) + 1, strlen(text) + 1);
}

const char *blind_spots_first(void) {
    return intern_first(&blind_spots);
}

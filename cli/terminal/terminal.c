#include "terminal/terminal.h"

#include "base/clock.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { LONGEST_MESSAGE = 10000 };

int trouble_status = 2;

static bool progress_is_shown;

static void write_line(const char *message) {
    struct arena arena = {0};
    clear_progress();
    fprintf(stderr, "cudatrace: %s\n", printable(&arena, message, LONGEST_MESSAGE));
    arena_release(&arena);
}

void say(const char *format, ...) {
    char message[LONGEST_MESSAGE];
    FORMAT_INTO(message, sizeof message, format);
    write_line(message);
}

void fail(const char *format, ...) {
    char message[LONGEST_MESSAGE];
    FORMAT_INTO(message, sizeof message, format);
    write_line(message);
    exit(trouble_status);
}

void fail_for_memory(void) {
    fputs("cudatrace: out of memory\n", stderr);
    exit(trouble_status);
}

static bool is_capable_terminal(int file) {
    return isatty(file) && !same_text(getenv("TERM"), "dumb");
}

bool wants_colour(int file) {
    const char *refusal = getenv("NO_COLOR");
    return is_capable_terminal(file) && !(refusal && refusal[0]);
}

void show_progress(size_t done, size_t total) {
    static int64_t next_ns;
    int64_t now_ns = clock_ns();
    if (done == 0)
        next_ns = now_ns + 500 * MILLISECOND;
    if (now_ns < next_ns || !is_capable_terminal(STDERR_FILENO))
        return;
    next_ns = now_ns + 100 * MILLISECOND;
    progress_is_shown = true;
    fprintf(stderr, "\rcudatrace: merged %s of %s reports", format_count((int64_t)done).text,
            format_count((int64_t)total).text);
}

void clear_progress(void) {
    if (progress_is_shown)
        fputs("\r\033[K", stderr);
    progress_is_shown = false;
}

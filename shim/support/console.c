#include "support/console.h"

#include "base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

/* High, so that the program's own descriptors keep their numbers. */
enum { PRIVATE_DESCRIPTOR = 700, PRIVATE_DESCRIPTOR_IF_LIMITED = 60 };
enum { TURN_PATIENCE_MS = 5000 };

static struct {
    bool open;
    dev_t device;
    ino_t inode;
    int held;
} console = {.held = -1};

void console_identify(void) {
    struct stat status;
    if (fstat(STDERR_FILENO, &status) == 0) {
        console.open = true;
        console.device = status.st_dev;
        console.inode = status.st_ino;
    }
}

static bool is_console(int file) {
    struct stat status;
    return console.open && file >= 0 && fstat(file, &status) == 0 &&
           status.st_dev == console.device && status.st_ino == console.inode;
}

void console_hold(void) {
    if (console.held >= 0 || !is_console(STDERR_FILENO))
        return;
    console.held = fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, PRIVATE_DESCRIPTOR);
    if (console.held < 0)
        console.held = fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, PRIVATE_DESCRIPTOR_IF_LIMITED);
}

void console_release(void) {
    if (is_console(console.held))
        close(console.held);
    console.held = -1;
}

/* Processes take turns, since long writes to a pipe can interleave. The lock is on a byte beyond
 * the end of any file, so that it never meets a lock of the program's. */
static bool set_turn(int file, short type) {
    struct flock turn = {
        .l_type = type, .l_whence = SEEK_SET, .l_start = INT64_MAX - 1, .l_len = 1};
    return fcntl(file, F_SETLK, &turn) == 0 || (errno != EAGAIN && errno != EACCES);
}

bool console_write(const char *data, size_t length) {
    int file = is_console(STDERR_FILENO) ? STDERR_FILENO : console.held;
    if (length == 0 || !is_console(file))
        return length == 0;
    for (int waited_ms = 0; !set_turn(file, F_WRLCK) && waited_ms < TURN_PATIENCE_MS; waited_ms++)
        poll(NULL, 0, 1);
    bool written = write_quietly(file, data, length);
    set_turn(file, F_UNLCK);
    return written;
}

static void write_warning(struct arena *arena, void *message) {
    const char *line = arena_printf(arena, "cudatrace: %s\n", printable(arena, message, 600));
    console_write(line, strlen(line));
}

void console_warn(const char *format, ...) {
    char message[1024];
    FORMAT_INTO(message, sizeof message, format);
    with_arena(write_warning, message);
}

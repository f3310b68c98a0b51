#include "support/console.h"

#include "base/paths.h"
#include "base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

enum { TURN_PATIENCE_MS = 5000, DESCRIPTORS_SEARCHED = 1024 };

static struct {
    bool open;
    struct stat file;
    char path[PATH_SIZE]; /* of a terminal or an ordinary file */
    atomic_bool stalled;  /* a write timed out, so later ones do not wait */
} console;

void console_identify(void) {
    console.open = fstat(STDERR_FILENO, &console.file) == 0;
    bool has_name = S_ISREG(console.file.st_mode) || S_ISCHR(console.file.st_mode);
    if (!has_name || readlink("/proc/self/fd/2", console.path, sizeof console.path - 1) < 0)
        console.path[0] = '\0';
}

static bool is_console(const struct stat *file) {
    return console.open && file->st_dev == console.file.st_dev &&
           file->st_ino == console.file.st_ino;
}

/* Descriptor 2, or the copy that a program keeps while it points that one elsewhere; or -1. */
static int programs_descriptor(void) {
    struct stat status;
    for (int file = STDERR_FILENO; console.open && file < DESCRIPTORS_SEARCHED; file++)
        if (fstat(file, &status) == 0 && is_console(&status) &&
            (fcntl(file, F_GETFL) & O_ACCMODE) != O_RDONLY)
            return file;
    return -1;
}

/* Opens the console again, so that O_NONBLOCK does not affect the program. A pipe that the program
 * has closed is opened through its parent. Returns -1 on failure, and for an ordinary file that the
 * program has open, since only the program's descriptor has the right position. */
static int own_descriptor(int programs) {
    char link[32];
    struct stat status;
    if (programs >= 0)
        snprintf(link, sizeof link, "/proc/self/fd/%d", programs);
    else
        snprintf(link, sizeof link, "/proc/%d/fd/2", getppid());
    const char *path = programs < 0 && console.path[0] ? console.path : link;
    if ((programs >= 0 && S_ISREG(console.file.st_mode)) || stat(path, &status) != 0 ||
        !is_console(&status))
        return -1;
    return open(path, O_WRONLY | O_APPEND | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
}

/* Processes take turns, since long writes to a pipe can interleave. The lock is on a byte beyond
 * the end of any file, so that it never meets a lock of the program's. */
static bool set_turn(int file, short type) {
    struct flock turn = {
        .l_type = type, .l_whence = SEEK_SET, .l_start = INT64_MAX - 1, .l_len = 1};
    return fcntl(file, F_SETLK, &turn) == 0 || (errno != EAGAIN && errno != EACCES);
}

/* The descriptor may be a blocking one, but a write of PIPE_BUF bytes after a poll never blocks. */
static bool write_while_read(int file, const char *data, size_t length) {
    for (size_t at = 0; at < length; at += PIPE_BUF) {
        console.stalled = !wait_for_room(file, console.stalled ? 0 : FULL_PIPE_PATIENCE_MS) ||
                          !write_quietly(file, data + at, MIN(length - at, PIPE_BUF));
        if (console.stalled)
            return false;
    }
    return true;
}

bool console_write(const char *data, size_t length) {
    if (length == 0)
        return true;
    int programs = programs_descriptor(), own = own_descriptor(programs);
    int file = own >= 0 ? own : programs;
    for (int waited_ms = 0; !set_turn(file, F_WRLCK) && waited_ms < TURN_PATIENCE_MS; waited_ms++)
        poll(NULL, 0, 1);
    bool written = file >= 0 && write_while_read(file, data, length);
    set_turn(file, F_UNLCK);
    if (own >= 0)
        close(own);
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

#include "base/files.h"

#include "base/clock.h"
#include "base/paths.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <unistd.h>

enum { FULL_PIPE_PATIENCE_MS = 5000 };

ssize_t read_up_to(int file, char *buffer, size_t size) {
    size_t length = 0;
    for (ssize_t got; length < size && (got = read(file, buffer + length, size - length)) != 0;) {
        if (got < 0 && errno != EINTR)
            return -1;
        length += got > 0 ? (size_t)got : 0;
    }
    return (ssize_t)length;
}

/* An earlier failure keeps its errno. */
static bool close_after(int file, bool succeeded) {
    int error = errno;
    if (close(file) != 0 && succeeded)
        return false;
    errno = error;
    return succeeded;
}

ssize_t read_small_file(const char *path, char *buffer, size_t size) {
    int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    if (file < 0)
        return -1;
    fcntl(file, F_SETFL, 0);
    ssize_t length = read_up_to(file, buffer, size - 1);
    buffer[length > 0 ? length : 0] = '\0';
    return close_after(file, length >= 0) ? length : -1;
}

static bool write_all(int file, const char *data, size_t length) {
    while (length > 0) {
        ssize_t written = write(file, data, length);
        if (written >= 0) {
            data += written;
            length -= (size_t)written;
        } else if (errno == EAGAIN) {
            if (poll(&(struct pollfd){file, POLLOUT, 0}, 1, FULL_PIPE_PATIENCE_MS) == 0)
                return false;
        } else if (errno != EINTR) {
            return false;
        }
    }
    return true;
}

bool write_quietly(int file, const char *data, size_t length) {
    sigset_t fatal, previous;
    sigemptyset(&fatal);
    sigaddset(&fatal, SIGPIPE);
    sigaddset(&fatal, SIGXFSZ);
    pthread_sigmask(SIG_BLOCK, &fatal, &previous);
    bool written = write_all(file, data, length);
    int error = errno;
    if (!written && (error == EPIPE || error == EFBIG))
        sigtimedwait(&fatal, NULL, &(struct timespec){0, 0});
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
    errno = error;
    return written;
}

bool write_file(const char *path, const char *data, size_t length, struct writing how) {
    if (path_is_stream(path)) {
        int patience = how.waits_for_reader ? 0 : O_NONBLOCK;
        int stream = open(path, O_WRONLY | O_APPEND | O_CLOEXEC | O_NOCTTY | patience);
        return stream >= 0 && close_after(stream, write_quietly(stream, data, length));
    }
    char temporary[PATH_SIZE + 64];
    snprintf(temporary, sizeof temporary, "%.*s.cudatrace-%d-%lld.tmp",
             (int)(base_name(path) - path), path, getpid(), (long long)clock_ns());
    int file = open(temporary, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (file < 0)
        return false;
    if (close_after(file, write_quietly(file, data, length)) &&
        (how.move ? how.move(temporary, how.context) : rename(temporary, path) == 0))
        return true;
    int error = errno;
    unlink(temporary);
    errno = error;
    return false;
}

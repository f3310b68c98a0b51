#include "base/files.h"

#include "base/clock.h"
#include "base/paths.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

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

bool wait_for_room(int file, int patience_ms) {
    int64_t end_ms = clock_ns() / MILLISECOND + patience_ms;
    int ready;
    while ((ready = poll(&(struct pollfd){file, POLLOUT, 0}, 1, patience_ms)) < 0 && errno == EINTR)
        patience_ms = (int)MAX(end_ms - clock_ns() / MILLISECOND, 0);
    errno = EAGAIN;
    return ready != 0;
}

static bool write_all(int file, const char *data, size_t length) {
    while (length > 0) {
        ssize_t written = write(file, data, length);
        if (written >= 0) {
            data += written;
            length -= (size_t)written;
        } else if (errno == EAGAIN) {
            if (!wait_for_room(file, FULL_PIPE_PATIENCE_MS))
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
    sigset_t blocked = fatal;
    sigaddset(&blocked, SIGTTOU); /* a terminal may stop a background job that writes to it */
    pthread_sigmask(SIG_BLOCK, &blocked, &previous);
    bool written = write_all(file, data, length);
    int error = errno;
    if (!written && (error == EPIPE || error == EFBIG))
        sigtimedwait(&fatal, NULL, &(struct timespec){0, 0});
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
    errno = error;
    return written;
}

/* Only root can give a file away, and only a member to a group: another group gets no access. */
static void copy_permissions(const char *path, const struct stat *old, int file) {
    static const char access_list[] = "system.posix_acl_access";
    char entries[1024];
    ssize_t length = getxattr(path, access_list, entries, sizeof entries);
    if (length > 0)
        fsetxattr(file, access_list, entries, (size_t)length, 0);
    bool same_group =
        fchown(file, old->st_uid, old->st_gid) == 0 || fchown(file, (uid_t)-1, old->st_gid) == 0;
    fchmod(file, old->st_mode & (same_group ? 0777 : 0707));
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
    struct stat old;
    bool replaces = stat(path, &old) == 0;
    int file = open(temporary, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, replaces ? 0600 : 0666);
    if (file < 0)
        return false;
    if (replaces)
        copy_permissions(path, &old, file);
    if (close_after(file, write_quietly(file, data, length)) &&
        (how.move ? how.move(temporary, how.context) : rename(temporary, path) == 0))
        return true;
    int error = errno;
    unlink(temporary);
    errno = error;
    return false;
}

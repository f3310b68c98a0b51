#include "support/output_file.h"

#include "base/clock.h"
#include "support/console.h"
#include "support/process.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MOST_LINKS = 16 };

static bool append(char path[PATH_SIZE], const char *text, size_t length) {
    size_t used = strlen(path);
    if (used + length >= PATH_SIZE)
        return false;
    memcpy(path + used, text, length);
    path[used + length] = '\0';
    return true;
}

const char *expand_path(const char *pattern, char path[PATH_SIZE]) {
    path[0] = '\0';
    for (const char *at = pattern; *at; at++) {
        char buffer[256] = {*at};
        const char *piece = buffer, *name_end;
        if (*at == '%') {
            switch (*++at) {
            case '%':
                break;
            case 'p':
                snprintf(buffer, sizeof buffer, "%d", getpid());
                break;
            case 'r':
                snprintf(buffer, sizeof buffer, "%d", process_rank() < 0 ? 0 : process_rank());
                break;
            case 'h':
                gethostname(buffer, sizeof buffer - 1);
                break;
            case 'q':
                if (at[1] != '{' || !(name_end = strchr(at, '}')))
                    return "%q must be followed by {NAME}";
                snprintf(buffer, sizeof buffer, "%.*s", (int)(name_end - at - 2), at + 2);
                piece = process_variable(buffer) ? process_variable(buffer) : "";
                at = name_end;
                break;
            default:
                return "a path knows only %p, %h, %r, %q{NAME} and %%";
            }
        }
        if (!append(path, piece, strlen(piece)))
            return "the path is longer than 4095 bytes";
    }
    return NULL;
}

static bool make_relative_to(char path[PATH_SIZE], const char *folder, size_t folder_length) {
    char joined[PATH_SIZE] = "";
    if (path[0] == '/' || folder_length == 0)
        return true;
    if (!append(joined, folder, folder_length) || !append(joined, "/", 1) ||
        !append(joined, path, strlen(path)))
        return false;
    memcpy(path, joined, sizeof joined);
    return true;
}

/* Renaming onto a symbolic link would replace the link. */
static void follow_links(char path[PATH_SIZE]) {
    char target[PATH_SIZE];
    ssize_t length;
    for (int i = 0; i < MOST_LINKS && (length = readlink(path, target, PATH_SIZE - 1)) > 0; i++) {
        target[length] = '\0';
        size_t folder_length = (size_t)(base_name(path) - path);
        if (!make_relative_to(target, path, folder_length))
            return;
        memcpy(path, target, sizeof target);
    }
}

/* report.json becomes report.SUFFIX.json. */
static bool add_suffix(char path[PATH_SIZE], const char *prefix, int number) {
    char suffixed[PATH_SIZE];
    const char *name = base_name(path), *extension = strrchr(name, '.');
    if (!extension || extension == name)
        extension = name + strlen(name);
    if (snprintf(suffixed, PATH_SIZE, "%.*s.%s%d%s", (int)(extension - path), path, prefix, number,
                 extension) >= PATH_SIZE)
        return false;
    memcpy(path, suffixed, sizeof suffixed);
    return true;
}

static bool has_mark(const char *path, const char *mark) {
    char ends[2][256] = {"", ""};
    int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (file < 0)
        return false;
    off_t tail = lseek(file, 0, SEEK_END) - (off_t)sizeof ends[1] + 1;
    bool readable = pread(file, ends[0], sizeof ends[0] - 1, 0) >= 0 &&
                    pread(file, ends[1], sizeof ends[1] - 1, tail > 0 ? tail : 0) >= 0;
    close(file);
    return readable && (strstr(ends[0], mark) || strstr(ends[1], mark));
}

/* Keeps two processes from choosing one name. Not every file system can: then go on without. */
static int lock_folder_of(const char *path) {
    char folder[PATH_SIZE];
    snprintf(folder, sizeof folder, "%.*s.", (int)(base_name(path) - path), path);
    int file = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    int64_t deadline = clock_ns() + 2 * SECOND;
    while (file >= 0 && flock(file, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK &&
           clock_ns() < deadline)
        nanosleep(&(struct timespec){0, MILLISECOND}, NULL);
    return file;
}

static bool claim(struct output_file *output, const char *temporary, const char *run_mark) {
    int folder = lock_folder_of(output->path);
    bool named = true;
    while (named && has_mark(output->path, run_mark))
        named = add_suffix(output->path, "", getpid());
    errno = ENAMETOOLONG;
    output->claimed = named && rename(temporary, output->path) == 0;
    int error = errno;
    if (folder >= 0)
        close(folder);
    errno = error;
    return output->claimed;
}

static bool write_and_close(int file, const char *data, size_t length) {
    if (file < 0)
        return false;
    bool written = write_quietly(file, data, length);
    int error = errno;
    if (close(file) != 0 && written)
        return false;
    errno = error;
    return written;
}

bool path_is_stream(const char *path) {
    struct stat status;
    return starts_with(path, "/dev/std") || starts_with(path, "/dev/fd/") ||
           starts_with(path, "/proc/self/fd/") ||
           (stat(path, &status) == 0 && !S_ISREG(status.st_mode));
}

static bool choose_path(struct output_file *output, const char *pattern) {
    char *path = output->path;
    if (expand_path(pattern, path) ||
        !make_relative_to(path, process.directory, strlen(process.directory)))
        return false;
    if (path_is_stream(path))
        return true;
    follow_links(path);
    /* Ranks on other hosts cannot be recognised by their files. */
    bool names_the_process = strstr(pattern, "%p") || strstr(pattern, "%r");
    return names_the_process || process_rank() < 0 || add_suffix(path, "rank", process_rank());
}

bool output_file_write(struct output_file *output, const char *pattern, const char *run_mark,
                       const char *data, size_t length) {
    if (!output->claimed && !choose_path(output, pattern)) {
        errno = ENAMETOOLONG;
        return false;
    }
    if (path_is_stream(output->path))
        return write_and_close(
            open(output->path, O_WRONLY | O_APPEND | O_CLOEXEC | O_NONBLOCK | O_NOCTTY), data,
            length);

    char temporary[PATH_SIZE + 64];
    snprintf(temporary, sizeof temporary, "%.*s.cudatrace-%d-%lld.tmp",
             (int)(base_name(output->path) - output->path), output->path, getpid(),
             (long long)clock_ns());
    int file = open(temporary, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (write_and_close(file, data, length) &&
        (output->claimed ? rename(temporary, output->path) == 0
                         : claim(output, temporary, run_mark)))
        return true;
    int error = errno;
    if (file >= 0)
        unlink(temporary);
    errno = error;
    return false;
}

const char *error_text(int error) {
    static const struct {
        int error;
        const char *text;
    } reasons[] = {
        {ENOENT, "no such folder"},      {EACCES, "permission denied"},
        {EPERM, "permission denied"},    {EROFS, "read-only file system"},
        {ENOSPC, "no space left"},       {EDQUOT, "quota exceeded"},
        {EISDIR, "it is a folder"},      {ENOTDIR, "part of the path is not a folder"},
        {EFBIG, "file size limit"},      {ENAMETOOLONG, "the path is too long"},
        {EMFILE, "too many open files"}, {ENXIO, "nothing reads from it"},
    };
    for (size_t i = 0; i < LENGTH(reasons); i++)
        if (reasons[i].error == error)
            return reasons[i].text;
    return "input/output error";
}

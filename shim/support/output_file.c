#include "support/output_file.h"

#include "base/clock.h"
#include "support/run.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

static bool has_tag(const char *path, const char *tag) {
    char ends[2][256] = {"", ""};
    int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (file < 0)
        return false;
    off_t tail = lseek(file, 0, SEEK_END) - (off_t)sizeof ends[1] + 1;
    bool readable = pread(file, ends[0], sizeof ends[0] - 1, 0) >= 0 &&
                    pread(file, ends[1], sizeof ends[1] - 1, tail > 0 ? tail : 0) >= 0;
    close(file);
    return readable && (strstr(ends[0], tag) || strstr(ends[1], tag));
}

static bool is_taken(const char *path, const char *tag) {
    struct stat status;
    return has_tag(path, tag) || (stat(path, &status) == 0 && run_may_have_written(status.st_mtim));
}

/* Keeps two processes from choosing one name. A file system without locks is no error. */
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

struct claim {
    struct output_file *output;
    const char *run_tag;
};

static bool move_to_free_name(const char *temporary, void *context) {
    const struct claim *claim = context;
    struct output_file *output = claim->output;
    int folder = lock_folder_of(output->path);
    bool named = true;
    while (named && is_taken(output->path, claim->run_tag))
        named = add_suffix(output->path, "", getpid());
    output->claimed = named && rename(temporary, output->path) == 0;
    int error = errno;
    if (folder >= 0)
        close(folder);
    errno = error;
    return output->claimed;
}

bool output_file_write(struct output_file *output, const char *pattern, const char *run_tag,
                       const char *data, size_t length) {
    if (output->claimed)
        return write_file(output->path, data, length, (struct writing){0});
    struct claim claim = {output, run_tag};
    return choose_path(pattern, process.directory, output->path) &&
           write_file(output->path, data, length,
                      (struct writing){.move = move_to_free_name, .context = &claim});
}

void output_file_withdraw(struct output_file *output) {
    if (output->claimed)
        unlink(output->path);
    output->claimed = false;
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

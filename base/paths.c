#include "base/paths.h"

#include "base/environment.h"

#include <errno.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MOST_LINKS = 16 };

/* The arguments may point into `path`, which a failure leaves as it was. */
PRINTF_LIKE(2) static bool set_path(char path[PATH_SIZE], const char *format, ...) {
    char result[PATH_SIZE];
    size_t length = FORMAT_INTO(result, PATH_SIZE, format);
    if (length < PATH_SIZE)
        memcpy(path, result, length + 1);
    else
        errno = ENAMETOOLONG;
    return length < PATH_SIZE;
}

const char *expand_path_for(const char *pattern, char path[PATH_SIZE], int64_t pid, int64_t rank,
                            const char *host) {
    path[0] = '\0';
    for (const char *at = pattern; *at; at++) {
        char buffer[256] = {*at};
        const char *piece = buffer, *name_end;
        switch (*at == '%' ? *++at : '%') {
        case '%':
            break;
        case 'p':
        case 'r':
            snprintf(buffer, sizeof buffer, "%lld", (long long)(*at == 'p' ? pid : MAX(rank, 0)));
            break;
        case 'h':
            piece = host;
            break;
        case 'q':
            if (at[1] != '{' || !(name_end = strchr(at, '}')))
                return "%q must be followed by {NAME}";
            snprintf(buffer, sizeof buffer, "%.*s", (int)(name_end - at - 2), at + 2);
            piece = process_variable(buffer);
            at = name_end;
            break;
        default:
            return "a path knows only %p, %h, %r, %q{NAME} and %%";
        }
        if (piece && !set_path(path, "%s%s", path, piece))
            return "the path is longer than 4095 bytes";
    }
    return NULL;
}

const char *expand_path(const char *pattern, char path[PATH_SIZE]) {
    char host[256] = "";
    if (strstr(pattern, "%h"))
        gethostname(host, sizeof host - 1);
    return expand_path_for(pattern, path, getpid(), process_rank(), host);
}

bool path_is_stream(const char *path) {
    struct stat status;
    return starts_with(path, "/dev/std") || starts_with(path, "/dev/fd/") ||
           starts_with(path, "/proc/self/fd/") ||
           (stat(path, &status) == 0 && !S_ISREG(status.st_mode));
}

void follow_links(char path[PATH_SIZE]) {
    char target[PATH_SIZE];
    if (path_is_stream(path))
        return;
    ssize_t length;
    for (int i = 0; i < MOST_LINKS && (length = readlink(path, target, PATH_SIZE - 1)) > 0; i++) {
        int folder_length = target[0] == '/' ? 0 : (int)(base_name(path) - path);
        set_path(path, "%.*s%.*s", folder_length, path, (int)length, target);
    }
}

bool add_suffix(char path[PATH_SIZE], const char *prefix, int64_t number) {
    const char *name = base_name(path), *extension = strrchr(name, '.');
    if (!extension || extension == name)
        extension = name + strlen(name);
    return set_path(path, "%.*s.%s%lld%s", (int)(extension - path), path, prefix, (long long)number,
                    extension);
}

bool choose_path(const char *pattern, const char *folder, char path[PATH_SIZE]) {
    if (expand_path(pattern, path) ||
        (path[0] != '/' && folder[0] && !set_path(path, "%s/%s", folder, path)))
        return false;
    follow_links(path);
    /* Each host has its own run id, so a rank could take another host's file for an old one. */
    bool names_the_process = strstr(pattern, "%p") || strstr(pattern, "%r");
    return names_the_process || process_rank() < 0 || path_is_stream(path) ||
           add_suffix(path, "rank", process_rank());
}

#include "process/exec_outlook.h"

#include "base/environment.h"
#include "base/files.h"
#include "base/paths.h"

#include <elf.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

static bool is_executable(const char *path) {
    struct stat status;
    return stat(path, &status) == 0 && S_ISREG(status.st_mode) &&
           faccessat(AT_FDCWD, path, X_OK, AT_EACCESS) == 0;
}

enum outlook outlook_for_path(const char *path) {
    char start[256];
    if (!is_executable(path))
        return EXEC_WILL_FAIL;
    if (read_small_file(path, start, sizeof start) < 0 || starts_with(start, ELFMAG))
        return EXEC_SHOULD_WORK;
    if (!starts_with(start, "#!"))
        return EXEC_MAY_FAIL;
    char *interpreter = start + 2 + strspn(start + 2, " \t");
    interpreter[strcspn(interpreter, " \t\n")] = '\0';
    if (!interpreter[0])
        return EXEC_MAY_FAIL;
    return is_executable(interpreter) ? EXEC_SHOULD_WORK : EXEC_WILL_FAIL;
}

enum outlook outlook_for_name(const char *name) {
    const char *folders = strchr(name, '/') ? "" : process_variable("PATH");
    for (const char *at = folders ? folders : "/bin:/usr/bin";; at++) {
        char path[PATH_SIZE];
        size_t length = strcspn(at, ":");
        snprintf(path, sizeof path, "%.*s%s%s", (int)length, at, length ? "/" : "", name);
        if (outlook_for_path(path) != EXEC_WILL_FAIL)
            return EXEC_SHOULD_WORK;
        if (!*(at += length))
            return EXEC_WILL_FAIL;
    }
}

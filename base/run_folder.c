#include "base/run_folder.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

bool run_folder_pattern(const char *folder, char pattern[PATH_SIZE]) {
    static const char name[] = "/%h.%p.json";
    size_t length = 0;
    for (; *folder && length + 2 + sizeof name <= PATH_SIZE; folder++) {
        pattern[length++] = *folder;
        if (*folder == '%')
            pattern[length++] = '%';
    }
    memcpy(pattern + length, name, sizeof name);
    return !*folder;
}

bool make_stamp(const char *path) {
    if (mknod(path, S_IFREG | 0666, 0) == 0 || errno == EEXIST)
        return true;
    int file = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0666); /* some file systems lack mknod */
    return file >= 0 && close(file) == 0;
}

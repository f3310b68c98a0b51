#include "base/files.h"
#include "load/read.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MOST_BYTES = 256 << 20, CHUNK_SIZE = 64 << 10, FORMAT_IS_WITHIN = 100 };

static const char too_large[] = "larger than 256 MiB, and it does not start as a report does";
static const char byte_order_mark[] = "\xef\xbb\xbf";

static size_t mark_length(const struct text *source) {
    return starts_with(source->data, byte_order_mark) ? strlen(byte_order_mark) : 0;
}

/* Judges by the first bytes, so that a huge file of another kind is refused at once. */
static const char *recognise(const struct text *source) {
    static const char *const others[][2] = {
        {"\x1f\x8b", "compressed with gzip: unpack it first"},
        {"\xff\xfe", "in UTF-16: convert it with iconv -f UTF-16 -t UTF-8"},
        {"\xfe\xff", "in UTF-16: convert it with iconv -f UTF-16 -t UTF-8"},
        {"cudatrace: ", "a text report: only those saved with json=PATH or --json can be read"},
    };
    const char *start = source->data + mark_length(source);
    for (size_t i = 0; i < LENGTH(others); i++)
        if (starts_with(start, others[i][0]))
            return others[i][1];
    start += strspn(start, " \t\r\n");
    if (*start == '{' || start == source->data + source->length)
        return NULL;
    return "not a cudatrace report: it does not start as a JSON object";
}

/* The size is limited unless the input starts as the shim's reports do, since another stream may
 * never end. */
static const char *read_all(int file, struct text *source) {
    struct stat status;
    char chunk[CHUNK_SIZE];
    size_t size = fstat(file, &status) == 0 && S_ISREG(status.st_mode) ? (size_t)status.st_size : 0;
    for (ssize_t length = CHUNK_SIZE; length == CHUNK_SIZE;) {
        if ((length = read_up_to(file, chunk, CHUNK_SIZE)) < 0)
            return strerror(errno);
        text_add_bytes(source, chunk, (size_t)length);
        if (source->length == CHUNK_SIZE && recognise(source))
            break;
        if (MAX(size, source->length) > MOST_BYTES &&
            !memmem(source->data, MIN(source->length, FORMAT_IS_WITHIN), REPORT_FORMAT,
                    strlen(REPORT_FORMAT)))
            return too_large;
        if (source->length == CHUNK_SIZE && size > CHUNK_SIZE)
            text_reserve(source, size);
    }
    return recognise(source);
}

const char *read_source(const char *path, struct text *source) {
    bool is_input = same_text(path, "-");
    int file = is_input ? STDIN_FILENO : open(path, O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return strerror(errno);
    const char *problem = read_all(file, source);
    if (!is_input)
        close(file);
    if (problem)
        return problem;
    size_t skipped = mark_length(source);
    source->data += skipped;
    source->length -= skipped;
    source->capacity -= skipped;
    return strspn(source->data, " \t\r\n") == source->length ? "the file is empty" : NULL;
}

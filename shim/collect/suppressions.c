#include "collect/suppressions.h"

#include "base/options.h"
#include "support/console.h"
#include "support/intern.h"
#include "support/output_file.h"
#include "support/process.h"

#include <errno.h>

enum { MOST_COMPLAINTS = 10, LONGEST_QUOTED = 60, LONGEST_PATH_SHOWN = 200 };
static const size_t LARGEST_FILE = MIB;

struct suppressions suppressions;

bool pattern_matches(const char *pattern, const char *text) {
    bool must_start_here = *pattern == '^';
    pattern += must_start_here;
    size_t length = strlen(pattern);
    bool must_end = length > 0 && pattern[length - 1] == '$';
    const char *end = pattern + length - must_end;
    for (;; must_start_here = false) {
        const char *star = memchr(pattern, '*', (size_t)(end - pattern));
        size_t piece = (size_t)((star ? star : end) - pattern), left = strlen(text);
        if (!star && must_end)
            return left >= piece && (!must_start_here || left == piece) &&
                   memcmp(text + left - piece, pattern, piece) == 0;
        const char *found = memmem(text, left, pattern, piece);
        if (!found || (must_start_here && found != text))
            return false;
        if (!star)
            return true;
        text = found + piece;
        pattern = star + 1;
    }
}

static uint32_t utf16_unit(const char *bytes, bool big_endian) {
    return (uint32_t)(uint8_t)bytes[!big_endian] << 8 | (uint8_t)bytes[big_endian];
}

/* PowerShell and Notepad save text this way. */
static struct text from_utf16(struct arena *arena, const char *bytes, size_t length) {
    struct text text = {.arena = arena, .data = ""};
    bool big_endian = (uint8_t)bytes[0] == 0xfe;
    for (size_t at = 0; at + 2 <= length; at += 2) {
        char encoded[UTF8_LONGEST];
        uint32_t c = utf16_unit(bytes + at, big_endian);
        if (c >> 10 == 0xd800 >> 10 && at + 4 <= length)
            c = 0x10000 + ((c & 0x3ff) << 10 | (utf16_unit(bytes + (at += 2), big_endian) & 0x3ff));
        text_add_bytes(&text, encoded, utf8_write(c, encoded));
    }
    return text;
}

static size_t space_at_start(const char *text) {
    static const char *const spaces[] = {" ", "\t", "\f", "\v", "\xc2\xa0", "\xef\xbb\xbf"};
    for (size_t i = 0; i < LENGTH(spaces); i++)
        if (starts_with(text, spaces[i]))
            return strlen(spaces[i]);
    return 0;
}

static char *trim(char *text) {
    while (space_at_start(text))
        text += space_at_start(text);
    char *end = text;
    for (char *at = text; *at;) {
        size_t space = space_at_start(at);
        at += space ? space : 1;
        end = space ? end : at;
    }
    *end = '\0';
    return text;
}

/* A # inside a name, as in {lambda()#1}, starts no comment. */
static void cut_comment(char *line) {
    for (char *mark = line; (mark = strchr(mark, '#')); mark++) {
        if (mark == line || mark[-1] == ' ' || mark[-1] == '\t') {
            *mark = '\0';
            return;
        }
    }
}

/* Returns what is wrong with the line, or NULL. */
static const char *parse_line(struct arena *arena, char *line) {
    cut_comment(line = trim(line));
    char *colon = strchr(line, ':');
    if (!*line)
        return NULL;
    if (!colon)
        return "it must read leak:PATTERN or error:PATTERN";
    *colon = '\0';
    const char *type = trim(line), *pattern = trim(colon + 1);
    if (!same_text(type, "leak") && !same_text(type, "error"))
        return "it must start with leak: or error:";
    if (!*pattern)
        return "it has no pattern";
    *LIST_ADD(arena, suppressions.rules) = (struct suppression_row){type, pattern, 0, 0};
    return NULL;
}

/* Each bad line adds one line to `complaints`, whose arena holds the rules. */
static void parse_file(const char *name, const char *bytes, size_t length,
                       struct text *complaints) {
    struct arena *arena = complaints->arena;
    if (length >= 2 && (memcmp(bytes, "\xff\xfe", 2) == 0 || memcmp(bytes, "\xfe\xff", 2) == 0)) {
        struct text converted = from_utf16(arena, bytes, length);
        bytes = converted.data;
        length = converted.length;
    }
    size_t bad_lines = 0;
    for (size_t at = 0, number = 1; at < length; number++) {
        size_t size = 0;
        while (at + size < length && bytes[at + size] != '\n' && bytes[at + size] != '\r')
            size++;
        const char *problem = memchr(bytes + at, '\0', size)
                                  ? "it is not text"
                                  : parse_line(arena, arena_copy(arena, bytes + at, size));
        if (problem && ++bad_lines <= MOST_COMPLAINTS)
            text_printf(complaints, "cudatrace: %s, line %zu ('%s') ignored: %s\n", name, number,
                        printable(arena, arena_copy(arena, bytes + at, size), LONGEST_QUOTED),
                        problem);
        at += size;
        at += at + 1 < length && bytes[at] == '\r' && bytes[at + 1] == '\n' ? 2 : 1;
    }
    if (bad_lines > MOST_COMPLAINTS)
        text_printf(complaints, "cudatrace: %s: %zu more bad lines ignored\n", name,
                    bad_lines - MOST_COMPLAINTS);
}

/* Returns why the file cannot be read, or NULL. */
static const char *read_file(struct arena *arena, const char *path, struct text *contents) {
    if (path[0] != '/' && process.directory[0])
        path = arena_printf(arena, "%s/%s", process.directory, path);
    /* One byte more shows that the file is too large, and one terminates it. */
    contents->data = arena_alloc(arena, LARGEST_FILE + 2);
    ssize_t length = read_small_file(path, contents->data, LARGEST_FILE + 2);
    if (length < 0)
        return errno == ENOENT ? "there is no such file" : error_text(errno);
    contents->length = (size_t)length;
    return contents->length > LARGEST_FILE ? "it is larger than 1 MiB" : NULL;
}

static void load(struct arena *arena, void *path) {
    struct text contents = {0}, complaints = {.arena = arena};
    const char *name = printable(arena, path, LONGEST_PATH_SHOWN);
    const char *problem = read_file(arena, path, &contents);
    if (problem)
        text_printf(&complaints, "cudatrace: cannot read the suppressions %s: %s\n", name, problem);
    else
        parse_file(name, contents.data, contents.length, &complaints);
    if (complaints.length == 0)
        return;
    console_write(complaints.data, complaints.length);
    const char *first = complaints.data + strlen("cudatrace: ");
    suppressions.problem =
        arena_printf(arena, "Suppressions: %.*s.", (int)strcspn(first, "\n"), first);
}

void suppressions_load(void) {
    static struct arena arena; /* lives on, in forked children too */
    char path[PATH_SIZE];
    if (!arena.chunks && options.suppressions[0] && !expand_path(options.suppressions, path))
        arena_try(&arena, load, path);
}

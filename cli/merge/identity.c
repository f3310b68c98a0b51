#include "merge/identity.h"

void key_add_text(struct text *key, const char *text) {
    text_add(key, text ? text : "\1");
    text_add_bytes(key, "", 1);
}

void key_add_integer(struct text *key, int64_t integer) {
    text_add_bytes(key, (const char *)&integer, sizeof integer);
}

static const char *file_name(const char *path) {
    return path ? base_name(path) : NULL;
}

/* Launchers and just-in-time compilers give each host or rank a folder of its own. */
static bool is_temporary(const char *path) {
    static const char *const signs[] = {"/tmp", "/scratch", "/dev/shm/", "/var/spool/", "/.cache/"};
    for (size_t i = 0; i < LENGTH(signs); i++)
        if (strstr(path, signs[i]))
            return true;
    return false;
}

static void add_frame(struct text *key, const struct frame *frame) {
    key_add_text(key, frame->function);
    key_add_text(key, file_name(frame->module));
    key_add_integer(key, frame->user);
    if (frame->file) {
        key_add_text(key, is_temporary(frame->file) ? base_name(frame->file) : frame->file);
        key_add_integer(key, frame->line);
    } else if (frame->user || !frame->function) {
        key_add_integer(key, frame->offset);
    }
}

void key_add_location(struct text *key, const struct location *at) {
    key_add_integer(key, at->site != NULL);
    if (at->site)
        add_frame(key, at->site);
    LIST_EACH (frame, at->stack)
        add_frame(key, frame);
}

/* The optimiser's copies of a function, such as "f() [clone .cold]" or "f.part.0", are still f. */
static void add_function(struct text *key, const struct frame *frame) {
    static const char *const suffixes[] = {" [clone ", ".part.", ".isra.", ".constprop.", ".cold"};
    const char *name = frame->function ? frame->function : "";
    size_t length = strlen(name);
    for (size_t i = 0; i < LENGTH(suffixes); i++) {
        const char *suffix = strstr(name, suffixes[i]);
        if (suffix && suffix < name + length)
            length = (size_t)(suffix - name);
    }
    text_add_bytes(key, name, length);
    key_add_text(key, "");
    key_add_text(key, file_name(frame->file));
}

void key_add_functions(struct text *key, const struct location *at) {
    if (at->site)
        add_function(key, at->site);
    LIST_EACH (frame, at->stack)
        if (frame->function && (frame->user || !at->site))
            add_function(key, frame);
}

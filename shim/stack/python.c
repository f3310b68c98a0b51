#include "stack/python.h"

#include "base/text.h"
#include "python_layouts.h"
#include "stack/modules.h"
#include "stack/python_fingerprint.h"
#include "stack/python_lines.h"
#include "stack/python_words.h"
#include "support/dynamic.h"
#include "support/intern.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>

SITE_TABLE(known_frames, "Python frames", 2 * MIB);

enum { LONGEST_TEXT = 1024 };

static HOT_STATE struct {
    const struct python_layout *layout;
    int (*is_initialised)(void);
    int (*is_finalising)(void);
    const char *(*thread_state)(void);
    int (*instruction_of)(const char *frame);
} python;

static char unsupported[64];
static HOT_STATE atomic_bool attached;

static const struct python_layout *layout_for(const char *version) {
    char *rest;
    long major = strtol(version, &rest, 10);
    long minor = *rest == '.' ? strtol(rest + 1, &rest, 10) : 0;
    /* Layouts still change between the previews of a version. */
    bool preview = strcspn(version, "ab") < strcspn(version, " ");
    for (size_t i = 0; major == 3 && !preview && i < LENGTH(python_layouts); i++)
        if (python_layouts[i].minor == minor &&
            python_layouts[i].free_threaded == (strstr(version, "free-threading") != NULL))
            return &python_layouts[i];
    return NULL;
}

static void *function(const char *name) {
    return dynamic_function(modules_python, name, NULL);
}

COLD static void attach(void) {
    const char *(*get_version)(void) = function("Py_GetVersion");
    const char *version = get_version ? get_version() : "?";
    const struct python_layout *layout = layout_for(version);
    bool is_debug_build = function("_Py_NegativeRefcount");
    python.is_initialised = function("Py_IsInitialized");
    python.is_finalising =
        function(layout && layout->minor >= 13 ? "Py_IsFinalizing" : "_Py_IsFinalizing");
    python.thread_state = function("PyGILState_GetThisThreadState");
    python.instruction_of = function("PyUnstable_InterpreterFrame_GetLasti");
    if (layout && !is_debug_build && python.is_finalising && python.thread_state &&
        (layout->instruction != ABSENT || python.instruction_of))
        python.layout = layout;
    else
        snprintf(unsupported, sizeof unsupported, "%.*s%s%s", (int)strcspn(version, " "), version,
                 strstr(version, "free-threading") ? " (free-threaded)" : "",
                 is_debug_build ? " (debug build)" : "");
    attached = true;
}

const char *python_unsupported_version(void) {
    return attached && unsupported[0] ? unsupported : NULL;
}

static const char *pointer_at(const char *object, int offset) {
    return (const char *)word_in(object, offset);
}

size_t python_encode(uint32_t c, char *out) {
    /* Python keeps the bytes of a path that is not UTF-8 as lone surrogates. */
    if (c < 0xdc80 || c > 0xdcff)
        return utf8_write(c, out);
    *out = (char)c;
    return 1;
}

static const char *text_of(const char *string) {
    const struct python_layout *layout = python.layout;
    uint32_t state;
    size_t length, used = 0;
    memcpy(&state, string + layout->text_state, sizeof state);
    memcpy(&length, string + layout->text_length, sizeof length);
    state >>= layout->state_kind_bit;
    size_t width = state & 7;
    bool compact = state >> 3 & 1, ascii = state >> 4 & 1;
    if (!compact || width > sizeof(uint32_t))
        return "?";
    if (ascii)
        return intern_text(string + layout->ascii_data);
    char text[LONGEST_TEXT];
    for (size_t i = 0; i < length && used + sizeof(uint32_t) < sizeof text; i++) {
        uint32_t c = 0;
        memcpy(&c, string + layout->wide_data + i * width, width);
        used += python_encode(c, text + used);
    }
    text[used] = '\0';
    return intern_text(text);
}

static int instruction_of(const char *frame, const char *code) {
    const struct python_layout *layout = python.layout;
    int index;
    if (layout->instruction == ABSENT)
        return python.instruction_of(frame);
    if (layout->instruction_scale == 0)
        return (int)(pointer_at(frame, layout->instruction) - (code + layout->bytecode));
    memcpy(&index, frame + layout->instruction, sizeof index);
    return index * layout->instruction_scale;
}

static int line_of(const char *code, int instruction) {
    const struct python_layout *layout = python.layout;
    const char *bytes = pointer_at(code, layout->line_table);
    struct line_table table = {.at = (const uint8_t *)bytes + layout->text_state};
    size_t length;
    memcpy(&length, bytes + layout->text_length, sizeof length);
    memcpy(&table.first_line, code + layout->first_line, sizeof table.first_line);
    table.end = table.at + length;
    return python_line(table, layout->minor, instruction);
}

static bool is_internal(const char *frame) {
    return python.layout->owner != ABSENT && frame[python.layout->owner] >= FIRST_INTERNAL_OWNER;
}

static bool is_called_from_c(const char *frame, const char *previous) {
    if (python.layout->is_entry != ABSENT)
        return frame[python.layout->is_entry];
    return python.layout->owner == ABSENT || !previous || is_internal(previous);
}

static const struct python_frame *keep_frame(struct python_frame fresh) {
    const struct python_frame *known = intern_find(&known_frames, &fresh.key, sizeof fresh.key);
    if (known || !fresh.key.file)
        return known;
    fresh.provenance = python_file_provenance(fresh.key.file);
    return intern_add(&known_frames, &fresh, sizeof fresh.key, sizeof fresh);
}

const struct python_frame *python_keep_frame(const struct python_frame *frame) {
    struct python_frame fresh = {.key = frame->key};
    fresh.key.file = intern_text(frame->key.file);
    fresh.key.function = intern_text(frame->key.function);
    return keep_frame(fresh);
}

bool python_frame_is_users(const struct python_frame *frame, const struct python_frame *caller,
                           const struct python_frame *outermost) {
    bool is_packages_text = caller && caller->provenance.origin != ORIGIN_PROGRAM &&
                            same_text(frame->key.file, "<string>") &&
                            !same_text(outermost->key.file, "<string>");
    return frame->provenance.origin == ORIGIN_PROGRAM && !is_packages_text;
}

/* Names are copied: a code object can die, and another take its address. */
static const struct python_frame *read_frame(const char *frame, const char *previous) {
    const char *code =
        (const char *)((uintptr_t)pointer_at(frame, python.layout->code) & ~(uintptr_t)TAG_BITS);
    struct python_frame fresh = {.key.line = line_of(code, instruction_of(frame, code))};
    if (fresh.key.line < 0) /* a trampoline of the interpreter's */
        return NULL;
    fresh.key.file = text_of(pointer_at(code, python.layout->file_name));
    fresh.key.function = text_of(pointer_at(code, python.layout->function_name));
    fresh.key.called_from_c = is_called_from_c(frame, previous);
    return keep_frame(fresh);
}

const struct python_layout *python_running_layout(void) {
    if (modules_closes_under_way || modules_python_has_gone)
        return NULL;
    return attached && python.layout && python.is_initialised() && !python.is_finalising()
               ? python.layout
               : NULL;
}

COLD static bool attach_once(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    int saved_errno = errno;
    pthread_once(&once, attach);
    errno = saved_errno;
    return python.layout;
}

/* There is none before the interpreter has started, and its end frees those of other threads. */
static const char *thread_state(void) {
    if (UNLIKELY(!modules_python || LOAD(modules_python_has_gone) ||
                 (!(attached && python.layout) && !attach_once())))
        return NULL;
    const char *state = python.thread_state();
    return LIKELY(state && !python.is_finalising()) ? state : NULL;
}

static const char *top_frame_of(const char *state) {
    const char *frame = LIKELY(state) ? pointer_at(state, python.layout->top_frame) : NULL;
    if (frame && python.layout->through_c_frame != ABSENT)
        frame = pointer_at(frame, python.layout->through_c_frame);
    return frame;
}

static const char *top_frame(void) {
    return top_frame_of(thread_state());
}

struct python_position python_position(void) {
    const char *state = thread_state();
    if (UNLIKELY(!state))
        return (struct python_position){0};
    const uintptr_t *word = (const uintptr_t *)(state + python.layout->top_frame);
    return (struct python_position){word, *word, top_frame_of(state)};
}

bool python_is_at(const struct python_position *mark) {
    return LIKELY(mark->word) && LIKELY(!LOAD(modules_python_has_gone)) &&
           LIKELY(!python.is_finalising()) && LIKELY(*mark->word == mark->value);
}

uintptr_t python_thread_state(void) {
    return top_frame() ? (uintptr_t)python.thread_state() : 0;
}

uint64_t python_fingerprint(void) {
    const char *frame = top_frame();
    return frame ? python_fingerprint_from(python.layout, frame) : 0;
}

unsigned python_walk(uint64_t *frames, unsigned most_frames) {
    const char *frame = top_frame();
    unsigned count = 0;
    for (const char *previous; frame && count < most_frames; frame = previous) {
        previous = pointer_at(frame, python.layout->previous);
        const struct python_frame *read = is_internal(frame) ? NULL : read_frame(frame, previous);
        if (read)
            frames[count++] = (uintptr_t)read;
    }
    return count;
}

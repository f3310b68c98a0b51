#include "stack/python_threads.h"

#include "base/text.h"
#include "python_layouts.h"
#include "stack/python_lines.h"
#include "stack/python_words.h"
#include "support/dynamic.h"
#include "support/peek.h"

#include <pthread.h>
#include <sys/param.h>
#include <sys/syscall.h>
#include <unistd.h>

/* What is read may be anything, so each length has a bound. */
enum { MOST_THREADS = 4096, LONGEST_TEXT = 1024, LARGEST_LINE_TABLE = 4 << 20 };

struct reader {
    struct arena *arena;
    const struct python_layout *layout;
    const struct python_thread_layout *more;
};

static bool start_reading(struct reader *reader, struct arena *arena) {
    const struct python_layout *layout = python_running_layout();
    for (size_t i = 0; layout && i < LENGTH(python_layouts); i++) {
        if (python_layouts[i].minor == layout->minor &&
            python_layouts[i].free_threaded == layout->free_threaded) {
            *reader = (struct reader){arena, layout, &python_thread_layouts[i]};
            return true;
        }
    }
    return false;
}

/* Before 3.11 Python knows only the pthread_t. The calling thread shows if the offset is right. */
static pid_t id_of(const struct reader *reader, uintptr_t state) {
    if (reader->more->kernel_id != ABSENT)
        return (pid_t)peek_word(state + reader->more->kernel_id);
    bool is_there =
        (pid_t)peek_word(pthread_self() + PTHREAD_ID_OFFSET) == (pid_t)syscall(SYS_gettid);
    return is_there ? (pid_t)peek_word(peek_word(state + reader->more->pthread) + PTHREAD_ID_OFFSET)
                    : 0;
}

/* From 3.11 the main interpreter is never freed, and where it keeps its threads varies. */
static uintptr_t newest_state(const struct reader *reader) {
    uintptr_t (*main_interpreter)(void) =
        dynamic_function(modules_python, "PyInterpreterState_Main", NULL);
    uintptr_t (*first_of)(uintptr_t) =
        dynamic_function(modules_python, "PyInterpreterState_ThreadHead", NULL);
    uintptr_t interpreter = main_interpreter && first_of ? main_interpreter() : 0;
    if (!interpreter)
        return 0;
    return reader->more->first_thread == ABSENT
               ? first_of(interpreter)
               : peek_word(interpreter + reader->more->first_thread);
}

python_thread_list python_threads(struct arena *arena) {
    python_thread_list threads = {0};
    struct reader reader;
    uintptr_t state = start_reading(&reader, arena) ? newest_state(&reader) : 0;
    for (size_t i = 0; state && i < MOST_THREADS; i++) {
        *LIST_AT(arena, threads, &state, sizeof state) =
            (struct python_thread){state, id_of(&reader, state)};
        state = peek_word(state + PYTHON_NEXT_THREAD);
    }
    return threads;
}

/* A frame, before anything is known of its code. */
struct link {
    uintptr_t address, code;
    bool is_internal;
    char copy[PYTHON_FRAME_BYTES];
};
typedef LIST(struct link) link_list;

static size_t frame_size(const struct reader *reader) {
    const struct python_layout *layout = reader->layout;
    int last_byte = MAX(layout->owner, layout->is_entry);
    return last_byte == ABSENT ? layout->instruction + sizeof(int) : (size_t)last_byte + 1;
}

static link_list read_chain(const struct reader *reader, uintptr_t state, size_t most_links) {
    const struct python_layout *layout = reader->layout;
    link_list chain = {0};
    struct link link = {.address = peek_word(state + layout->top_frame)};
    if (link.address && layout->through_c_frame != ABSENT)
        link.address = peek_word(link.address + layout->through_c_frame);
    while (link.address && chain.count < most_links &&
           peek(link.copy, link.address, frame_size(reader))) {
        link.code = word_in(link.copy, layout->code) & ~(uintptr_t)TAG_BITS;
        link.is_internal =
            layout->owner != ABSENT && link.copy[layout->owner] >= FIRST_INTERNAL_OWNER;
        *LIST_ADD(reader->arena, chain) = link;
        link.address = word_in(link.copy, layout->previous);
    }
    return chain;
}

/* NULL unless it looks like a compact string. */
static const char *text_at(const struct reader *reader, uintptr_t string) {
    const struct python_layout *layout = reader->layout;
    char header[PYTHON_TEXT_HEADER_BYTES], characters[LONGEST_TEXT * sizeof(uint32_t)];
    if (!peek(header, string, (size_t)layout->ascii_data))
        return NULL;
    unsigned state = (unsigned)int_in(header, layout->text_state) >> layout->state_kind_bit;
    size_t width = state & 7, length = MIN(word_in(header, layout->text_length), LONGEST_TEXT);
    bool compact = state >> 3 & 1, ascii = state >> 4 & 1;
    if (!compact || width == 0 || width > sizeof(uint32_t) ||
        !peek(characters, string + (ascii ? layout->ascii_data : layout->wide_data),
              length * width))
        return NULL;
    if (ascii)
        return arena_copy(reader->arena, characters, length);
    char *text = arena_alloc(reader->arena, length * UTF8_LONGEST + 1), *end = text;
    for (size_t i = 0; i < length; i++) {
        uint32_t c = 0;
        memcpy(&c, characters + i * width, width);
        end += python_encode(c, end);
    }
    return text;
}

/* A free-threaded interpreter gives each thread a copy of the bytecode. */
static uintptr_t bytecode_of(const struct reader *reader, const struct link *link) {
    const struct python_thread_layout *more = reader->more;
    if (more->copies == ABSENT)
        return link->code + more->bytecode;
    size_t index = (unsigned)int_in(link->copy, more->copy_index);
    return peek_word(peek_word(link->code + more->copies) + (1 + index) * sizeof(uintptr_t));
}

static int offset_of(const struct reader *reader, const struct link *link) {
    const struct python_layout *layout = reader->layout;
    if (layout->instruction_scale)
        return (int)((unsigned)int_in(link->copy, layout->instruction) *
                     (unsigned)layout->instruction_scale);
    return (int)(word_in(link->copy, PYTHON_INSTRUCTION_POINTER) - bytecode_of(reader, link));
}

static int line_of(const struct reader *reader, const char *code, int offset) {
    const struct python_layout *layout = reader->layout;
    uintptr_t bytes = word_in(code, layout->line_table);
    size_t length = peek_word(bytes + layout->text_length);
    uint8_t *table = length <= LARGEST_LINE_TABLE ? arena_alloc(reader->arena, length + 1) : NULL;
    int first_line = int_in(code, layout->first_line);
    if (!table || (unsigned)first_line > INT32_MAX / 2 ||
        !peek(table, bytes + layout->text_state, length))
        return -1;
    return python_line((struct line_table){table, table + length, first_line}, layout->minor,
                       offset);
}

static bool describe(const struct reader *reader, const struct link *link,
                     struct python_frame *frame) {
    const struct python_layout *layout = reader->layout;
    char code[PYTHON_CODE_BYTES];
    if (link->is_internal || !peek(code, link->code, layout->line_table + sizeof(uintptr_t)))
        return false;
    frame->key.file = text_at(reader, word_in(code, layout->file_name));
    frame->key.function = text_at(reader, word_in(code, layout->function_name));
    if (!frame->key.file || !frame->key.function)
        return false;
    frame->key.line = line_of(reader, code, offset_of(reader, link));
    frame->provenance = python_file_provenance(frame->key.file);
    return frame->key.line >= 0; /* or else a trampoline of the interpreter's */
}

static bool is_in(link_list chain, const struct link *link) {
    LIST_EACH (other, chain)
        if (other->address == link->address && other->code == link->code)
            return true;
    return false;
}

static bool is_called_from_c(const struct reader *reader, link_list chain, size_t index) {
    if (reader->layout->is_entry != ABSENT)
        return chain.items[index].copy[reader->layout->is_entry];
    return reader->layout->owner == ABSENT || index + 1 == chain.count ||
           chain.items[index + 1].is_internal;
}

static python_frame_list read_frames(const struct reader *reader, uintptr_t state,
                                     size_t most_frames) {
    struct arena *arena = reader->arena;
    python_frame_list frames = {0};
    size_t most_links = 2 * most_frames; /* each may have an internal one beside it */
    link_list chain = read_chain(reader, state, most_links);
    struct python_frame *read = arena_alloc(arena, (chain.count + 1) * sizeof *read);
    for (size_t i = 0; i < chain.count; i++)
        if (!describe(reader, &chain.items[i], &read[i]))
            read[i].key.file = NULL;
    /* A frame that is still there has kept its code alive, so its names were good. */
    link_list later = read_chain(reader, state, 2 * most_links);
    size_t first = chain.count;
    while (first > 0 && is_in(later, &chain.items[first - 1]))
        first--;
    for (size_t i = first; i < chain.count && frames.count < most_frames; i++) {
        read[i].key.called_from_c = is_called_from_c(reader, chain, i);
        if (read[i].key.file)
            *LIST_ADD(arena, frames) = read[i];
    }
    return frames;
}

/* A generator that yields meanwhile breaks the chain, and none of it is then confirmed. */
python_frame_list python_frames_of(struct arena *arena, uintptr_t state, size_t most_frames) {
    enum { MOST_TRIES = 8 };
    python_frame_list frames = {0};
    struct reader reader;
    for (int i = 0; frames.count == 0 && i < MOST_TRIES && start_reading(&reader, arena); i++)
        frames = read_frames(&reader, state, most_frames);
    return frames;
}

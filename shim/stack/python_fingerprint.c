#include "stack/python_fingerprint.h"

#include "base/hash.h"
#include "python_layouts.h"
#include "stack/python_words.h"
#include "stack/stack.h"

/* Reads back into the object's header if the data are short. */
static uint64_t end_of(const struct python_layout *layout, const char *object, int data) {
    ptrdiff_t length = (ptrdiff_t)word_in(object, layout->text_length);
    return hash_mix(hash_mix((uint64_t)length, word_in(object, data + length - 16)),
                    word_in(object, data + length - 8));
}

/* A code object can die, and another take its address. Before 3.12 it has no serial number. */
static uint64_t identity_of(const struct python_layout *layout, const char *code) {
    enum { COMPACT_BIT = 3 };
    const char *file = (const char *)word_in(code, layout->file_name);
    const char *lines = (const char *)word_in(code, layout->line_table);
    bool is_compact =
        (unsigned)int_in(file, layout->text_state) >> (layout->state_kind_bit + COMPACT_BIT) & 1;
    uint64_t start_of_lines = word_in(lines, layout->text_length) >= sizeof(uint64_t)
                                  ? word_in(lines, layout->text_state)
                                  : 0;
    return (is_compact ? end_of(layout, file, layout->ascii_data) : 0) +
           hash_mix(start_of_lines, end_of(layout, lines, layout->text_state)) +
           hash_mix(word_in(code, layout->function_name),
                    (unsigned)int_in(code, layout->first_line));
}

APART static uint64_t fingerprint_before_3_12(const struct python_layout *layout,
                                              const char *frame) {
    uint64_t fingerprint = 0;
    for (unsigned count = 0; frame && count < MOST_PYTHON_FRAMES; count++) {
        uint64_t code = word_in(frame, layout->code);
        uint64_t position = layout->instruction_scale
                                ? code << 16 ^ (unsigned)int_in(frame, layout->instruction)
                                : word_in(frame, PYTHON_INSTRUCTION_POINTER);
        position += layout->is_entry != ABSENT && frame[layout->is_entry];
        fingerprint =
            hash_mix(fingerprint, hash_mix(position, 0) + identity_of(layout, (const char *)code));
        frame = (const char *)word_in(frame, layout->previous);
    }
    return fingerprint | 1;
}

/* A frame of the interpreter's own marks a call from C: it has a fixed instruction, and may have no
 * code. */
uint64_t python_fingerprint_from(const struct python_layout *layout, const char *frame) {
    static const char no_code[PYTHON_CODE_BYTES];
    if (UNLIKELY(layout->minor < 12))
        return fingerprint_before_3_12(layout, frame);
    int owner = layout->owner, serial = layout->first_line + FROM_FIRST_LINE_TO_SERIAL;
    uint64_t fingerprint = 0;
    unsigned links_left = 2 * MOST_PYTHON_FRAMES;
    do {
        uintptr_t code = frame[owner] < FIRST_INTERNAL_OWNER
                             ? word_in(frame, CODE_FROM_3_12) & ~(uintptr_t)TAG_BITS
                             : (uintptr_t)no_code;
        fingerprint = fingerprint * 0x9e3779b97f4a7c15U +
                      (word_in(frame, PYTHON_INSTRUCTION_POINTER) +
                       ((uint64_t)int_in((const char *)code, serial) << 32));
        frame = (const char *)word_in(frame, PREVIOUS_FROM_3_12);
    } while (frame && --links_left);
    return hash_mix(fingerprint, 0) | 1;
}

/* CPython's tables from bytecode to lines. Its own function for this needs the thread to be
 * attached in some versions, and a thread that calls CUDA has usually let go of the interpreter. */
#include "base/hash.h"
#include "stack/memo.h"
#include "stack/python_reader.h"

#include <sys/param.h>

enum { NO_LINE = -1, LONGEST_ENTRY = 32, LARGEST_TABLE = 1 << 24, LARGEST_OFFSET = 1 << 26 };

struct entry {
    unsigned size, bytecode_size;
    int step; /* in lines */
    bool has_line;
};

/* Six bits a byte, the lowest first, and the sign in the lowest of all. */
static int read_step(const uint8_t *at, const uint8_t *end) {
    unsigned value = 0;
    for (unsigned shift = 0; at < end && shift < 32; shift += 6) {
        value |= (*at & 0x3fU) << shift;
        if (!(*at++ & 0x40))
            break;
    }
    return value & 1 ? -(int)(value >> 1) : (int)(value >> 1);
}

/* Before 3.11 an entry is two bytes. Since then only its first byte has the top bit set, and holds
 * a form and a count of two-byte instructions. */
static struct entry entry_at(const uint8_t *at, size_t room, int minor) {
    enum { FIRST_FIXED_STEP = 10, FIRST_WRITTEN_STEP = 13, NOWHERE = 15 };
    if (minor < 11) {
        int step = at[1] - (at[1] > INT8_MAX ? 256 : 0);
        bool has_line = minor < 10 || step != INT8_MIN;
        return (struct entry){2, at[0], has_line ? step : 0, has_line};
    }
    int form = *at >> 3 & 15;
    struct entry entry = {1, 2 * ((*at & 7U) + 1), 0, form != NOWHERE};
    while (entry.size < room && !(at[entry.size] & 0x80))
        entry.size++;
    if (form >= FIRST_FIXED_STEP && form < FIRST_WRITTEN_STEP)
        entry.step = form - FIRST_FIXED_STEP;
    else if (form >= FIRST_WRITTEN_STEP && form != NOWHERE)
        entry.step = read_step(at + 1, at + entry.size);
    return entry;
}

/* A table can only be read in order, and a generated function's is huge. So the memo keeps a
 * checkpoint for each block of bytecode: the entry in which the block starts. */
enum { BLOCK_SIZE = 512 };
union checkpoint {
    struct {
        uint32_t position : 24, bytecode_before_block : 8;
        uint32_t line;
    };
    uint64_t bits;
};

static uint64_t key_of_block(uint64_t key, unsigned block) {
    return hash_mix(key, (uint64_t)block << 32);
}

static int search(const struct python_reader *reader, uintptr_t code, uint64_t key,
                  unsigned offset) {
    const struct python_layout *layout = reader->layout;
    unsigned block = offset / BLOCK_SIZE;
    union checkpoint from = {.bits = 0};
    while (block > 0 && !(from.bits = memo_find(key_of_block(key, block))))
        block--;
    unsigned line = block ? from.line : python_int(reader, code + layout->first_line);
    unsigned start = block * BLOCK_SIZE - from.bytecode_before_block;
    uintptr_t table = python_word(reader, code + layout->line_table);
    size_t length = MIN(python_word(reader, table + layout->bytes_length), LARGEST_TABLE);
    for (uint32_t at = from.position; at + (layout->minor < 11) < length;) {
        size_t room = MIN(length - at, LONGEST_ENTRY);
        const char *bytes = python_read(reader, table + layout->bytes_data + at, room);
        if (python_read_failed(reader))
            return NO_LINE;
        struct entry entry = entry_at((const uint8_t *)bytes, room, layout->minor);
        if (start + entry.bytecode_size > (block + 1) * BLOCK_SIZE) {
            block++;
            memo_keep(key_of_block(key, block),
                      (union checkpoint){{at, block * BLOCK_SIZE - start, line}}.bits);
        }
        /* In 3.9 the step comes after the entry's bytecode. */
        if ((start += entry.bytecode_size) > offset)
            return entry.has_line ? (int)(line + (layout->minor < 10 ? 0 : entry.step)) : NO_LINE;
        line += entry.step;
        at += entry.size;
    }
    return layout->minor < 10 ? (int)line : NO_LINE;
}

int python_line(const struct python_reader *reader, uintptr_t code, uint64_t key, int offset) {
    if (offset < 0) /* the frame has not started */
        return (int)python_int(reader, code + reader->layout->first_line);
    uint64_t key_of_line = hash_mix(key, (unsigned)offset);
    int line = (int)memo_find(key_of_line);
    if (!line) {
        line = offset < LARGEST_OFFSET ? search(reader, code, key, (unsigned)offset) : NO_LINE;
        if (line > 0 && !python_read_failed(reader))
            memo_keep(key_of_line, (unsigned)line);
    }
    return line;
}

#include "stack/python_lines.h"

enum { NO_LINE = -1 };

/* Pairs of steps, in bytecode and in lines, to where each line starts. */
static int line_by_starts(struct line_table table, int offset) {
    int line = table.first_line;
    for (; table.at + 1 < table.end && (offset -= table.at[0]) >= 0; table.at += 2)
        line += (int8_t)table.at[1];
    return line;
}

/* Pairs of a range's length and its step in lines. */
static int line_by_ranges(struct line_table table, int offset) {
    for (int line = table.first_line; table.at + 1 < table.end; table.at += 2) {
        int step = table.at[1] - (table.at[1] > INT8_MAX ? 256 : 0);
        line += step == INT8_MIN ? 0 : step;
        if ((offset -= table.at[0]) < 0)
            return step == INT8_MIN ? NO_LINE : line;
    }
    return NO_LINE;
}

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

/* Entries of any length. Only the first byte of each has its top bit set, and holds a form and a
 * count of two-byte instructions. */
static int line_by_locations(struct line_table table, int offset) {
    enum { FIRST_FIXED_STEP = 10, FIRST_WRITTEN_STEP = 13, NOWHERE = 15 };
    for (int line = table.first_line; table.at < table.end; table.at++) {
        if (!(*table.at & 0x80))
            continue;
        int form = *table.at >> 3 & 15;
        if (form >= FIRST_FIXED_STEP && form < FIRST_WRITTEN_STEP)
            line += form - FIRST_FIXED_STEP;
        else if (form >= FIRST_WRITTEN_STEP && form != NOWHERE)
            line += read_step(table.at + 1, table.end);
        if ((offset -= 2 * ((*table.at & 7) + 1)) < 0)
            return form == NOWHERE ? NO_LINE : line;
    }
    return NO_LINE;
}

int python_line(struct line_table table, int minor, int offset) {
    if (offset < 0) /* the frame has not started */
        return table.first_line;
    if (minor >= 11)
        return line_by_locations(table, offset);
    return minor == 10 ? line_by_ranges(table, offset) : line_by_starts(table, offset);
}

/* Building output. Nothing here depends on the program's locale. */
#pragma once

#include "base/arena.h"

struct text {
    struct arena *arena;
    char *data; /* always terminated, once anything was added; it may start as "" */
    size_t length, capacity;
};

/* Makes room for a text of this length in all. */
void text_reserve(struct text *text, size_t length);
void text_add_bytes(struct text *text, const char *bytes, size_t length);
void text_add(struct text *text, const char *string);
/* After ", ", unless the text is empty. */
void text_add_item(struct text *list, const char *item);
PRINTF_LIKE(2) void text_printf(struct text *text, const char *format, ...);

enum { UTF8_LONGEST = 4 };
size_t utf8_write(uint32_t code_point, char out[UTF8_LONGEST]);

/* The length of the valid UTF-8 character at `bytes`, or 0. */
size_t utf8_decode(const char *bytes, uint32_t *code_point);

bool controls_a_terminal(uint32_t c);

/* A name or path made safe for a terminal: control characters and broken UTF-8 become \xNN,
 * and the middle gives way to "..." past `most_characters`. NULL becomes "?". The result
 * may be `string` itself. */
const char *printable(struct arena *arena, const char *string, size_t most_characters);

/* Short figures for people. Use as format_bytes(n).text within one expression. */
struct figure {
    char text[48];
};
struct figure format_count(int64_t count);           /* 20,000 */
struct figure format_bytes(int64_t bytes);           /* 7.00 MiB */
struct figure format_duration(int64_t nanoseconds);  /* 20.1 us */
struct figure format_rate(int64_t bytes_per_second); /* 55.3 GB/s */
/* As nvidia-smi writes it: GPU-1b4e28ba-2fa1-..., or MIG-... The name may be NULL. */
struct figure format_uuid(const char bytes[16], const char *device_name);

static inline const char *plural(int64_t count) {
    return count == 1 ? "" : "s";
}

#include "base/text.h"

void text_reserve(struct text *text, size_t length) {
    if (length < text->capacity)
        return;
    text->capacity = length + 64;
    char *data = arena_alloc(text->arena, text->capacity);
    text->data = text->length ? memcpy(data, text->data, text->length) : data;
}

static char *make_room(struct text *text, size_t length) {
    if (text->length + length >= text->capacity)
        text_reserve(text, 2 * (text->length + length));
    char *end = text->data + text->length;
    text->length += length;
    end[length] = '\0';
    return end;
}

void text_add_bytes(struct text *text, const char *bytes, size_t length) {
    memcpy(make_room(text, length), bytes, length);
}

void text_add(struct text *text, const char *string) {
    text_add_bytes(text, string, strlen(string));
}

void text_add_item(struct text *list, const char *item) {
    text_printf(list, "%s%s", list->length ? ", " : "", item);
}

void text_printf(struct text *text, const char *format, ...) {
    size_t length = FORMAT_INTO(NULL, 0, format);
    char *end = make_room(text, length);
    FORMAT_INTO(end, length + 1, format);
}

size_t utf8_write(uint32_t code_point, char out[UTF8_LONGEST]) {
    size_t length = 1 + (code_point >= 0x80) + (code_point >= 0x800) + (code_point >= 0x10000);
    for (size_t i = length - 1; i > 0; i--, code_point >>= 6)
        out[i] = (char)(0x80 | (code_point & 0x3f));
    out[0] = (char)(length == 1 ? code_point : 0xff00U >> length | code_point);
    return length;
}

size_t utf8_decode(const char *bytes, uint32_t *code_point) {
    static const uint32_t smallest[] = {0, 0, 0x80, 0x800, 0x10000};
    uint8_t first = (uint8_t)bytes[0];
    *code_point = first;
    if (first < 0x80)
        return 1;
    if (first < 0xc0 || first >= 0xf8)
        return 0;
    size_t length = 2 + (first >= 0xe0) + (first >= 0xf0);
    uint32_t value = first & (0xffU >> (length + 1));
    for (size_t i = 1; i < length; i++) {
        if ((bytes[i] & 0xc0) != 0x80)
            return 0;
        value = value << 6 | (bytes[i] & 0x3f);
    }
    *code_point = value;
    bool surrogate = value >= 0xd800 && value <= 0xdfff;
    return value >= smallest[length] && value <= 0x10ffff && !surrogate ? length : 0;
}

bool controls_a_terminal(uint32_t c) {
    bool reorders_text = (c >= 0x202a && c <= 0x202e) || (c >= 0x2066 && c <= 0x2069);
    return c < 0x20 || (c >= 0x7f && c < 0xa0) || reorders_text;
}

const char *printable(struct arena *arena, const char *string, size_t most_characters) {
    if (!string)
        return "?";
    uint32_t code_point;
    size_t total = 0;
    while (string[total] >= ' ' && string[total] <= '~')
        total++;
    if (!string[total] && total <= most_characters)
        return string;
    for (const char *at = string + total; *at; total++) {
        size_t length = utf8_decode(at, &code_point);
        at += length ? length : 1;
    }
    size_t kept_tail = most_characters / 4;
    size_t cut_from = total > most_characters ? most_characters - kept_tail - 3 : total;
    struct text out = {.arena = arena, .data = ""};
    for (size_t index = 0; *string; index++) {
        size_t length = utf8_decode(string, &code_point);
        bool safe = length && !controls_a_terminal(code_point);
        length = length ? length : 1;
        if (index == cut_from)
            text_add(&out, "...");
        if (index < cut_from || index >= total - kept_tail) {
            for (size_t i = 0; !safe && i < length; i++)
                text_printf(&out, "\\x%02x", (uint8_t)string[i]);
            text_add_bytes(&out, string, safe ? length : 0);
        }
        string += length;
    }
    return out.data;
}

static uint64_t magnitude(int64_t value) {
    return value < 0 ? -(uint64_t)value : (uint64_t)value;
}

struct figure format_count(int64_t count) {
    char digits[24];
    struct figure figure = {""};
    char *out = figure.text;
    int length = snprintf(digits, sizeof digits, "%llu", (unsigned long long)magnitude(count));
    if (count < 0)
        *out++ = '-';
    for (int i = 0; i < length; i++) {
        if (i > 0 && (length - i) % 3 == 0)
            *out++ = ',';
        *out++ = digits[i];
    }
    return figure;
}

/* Three significant digits, in integers: %f would follow the program's locale, and any inexact
 * result would raise its floating-point flags. */
static struct figure scaled(int64_t value, unsigned step, const char *const *units, size_t count) {
    uint64_t divisor = 1;
    size_t unit = 0;
    for (; (magnitude(value) + divisor / 2) / divisor >= step && unit + 1 < count; unit++)
        divisor *= step;
    unsigned __int128 thousandths = (unsigned __int128)magnitude(value) * 1000 / divisor;
    int decimals = unit == 0 ? 0 : (thousandths < 99950) + (thousandths < 9995);
    unsigned long long scale = decimals == 2 ? 100 : 1 + 9 * (unsigned)decimals;
    unsigned long long rounded = (unsigned long long)((thousandths * scale + 500) / 1000);
    struct figure figure;
    snprintf(figure.text, sizeof figure.text, "%s%llu%s%.*u %s", value < 0 ? "-" : "",
             rounded / scale, decimals ? "." : "", decimals, (unsigned)(rounded % scale),
             units[unit]);
    return figure;
}

struct figure format_bytes(int64_t bytes) {
    static const char *const units[] = {"B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
    return scaled(bytes, 1024, units, LENGTH(units));
}

struct figure format_duration(int64_t nanoseconds) {
    static const char *const units[] = {"ns", "us", "ms", "s"};
    return scaled(nanoseconds, 1000, units, LENGTH(units));
}

struct figure format_rate(int64_t bytes_per_second) {
    static const char *const units[] = {"B/s", "kB/s", "MB/s", "GB/s", "TB/s"};
    return scaled(bytes_per_second, 1000, units, LENGTH(units));
}

struct figure format_uuid(const char bytes[16], const char *device_name) {
    struct figure figure = {"GPU"};
    if (device_name && strstr(device_name, " MIG ")) /* as in "NVIDIA H200 MIG 1g.18gb" */
        strcpy(figure.text, "MIG");
    for (size_t i = 0, used = strlen(figure.text); i < 16; i++) {
        bool starts_group = i == 0 || (i >= 4 && i <= 10 && i % 2 == 0);
        used += (size_t)snprintf(figure.text + used, sizeof figure.text - used, "%s%02x",
                                 starts_group ? "-" : "", (uint8_t)bytes[i]);
    }
    return figure;
}

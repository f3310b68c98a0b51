#include "formats/html/markup.h"

enum { LONGEST_VALUE = 2000 };

void add_escaped(struct text *out, const char *text) {
    while (*text) {
        size_t plain = strcspn(text, "<>&\"'");
        text_add_bytes(out, text, plain);
        text += plain;
        if (*text)
            text_printf(out, "&#%d;", *text++);
    }
}

void add_markup(const struct page *page, const char *pattern, const char *const *values) {
    struct text *out = page->out;
    for (const char *hole; (hole = strstr(pattern, "{}")); pattern = hole + 2) {
        const char *value = *values++; // NOLINT(clang-analyzer-core.*): a value for each hole
        text_add_bytes(out, pattern, (size_t)(hole - pattern));
        add_escaped(out, printable(out->arena, value, LONGEST_VALUE));
    }
    text_add(out, pattern);
}

const char *as_integer(const struct page *page, int64_t value) {
    return value == UNKNOWN ? "-" : arena_printf(page->view.arena, "%lld", (long long)value);
}

const char *as_decimal(const struct page *page, double value) {
    return arena_printf(page->view.arena, "%.2f", value);
}

double percentage(double part, double whole) {
    if (part <= 0 || whole <= 0)
        return 0;
    return part < whole ? 100 * part / whole : 100;
}

void add_omitted(const struct page *page, size_t count) {
    if (count)
        MARKUP(page, "<p class=\"quiet\">{} more are left out; --rows shows more.</p>\n",
               format_count((int64_t)count).text);
}

const char *holder_class(const struct page *page, const char *name) {
    static const char *const classes[] = {"c0", "c1", "c2", "c3", "c4", "c5", "c6", "c7"};
    const char *seen[LENGTH(classes) - 1] = {"program"};
    size_t count = 1;
    LIST_EACH (device, page->view.report->devices) {
        LIST_EACH (holder, device->holders) {
            size_t i = 0;
            while (i < count && !same_text(seen[i], holder->name))
                i++;
            if (i == count && count < LENGTH(seen))
                seen[count++] = holder->name;
            if (same_text(holder->name, name))
                return classes[i];
        }
    }
    return classes[same_text(name, "program") ? 0 : LENGTH(classes) - 1];
}

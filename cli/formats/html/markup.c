#include "formats/html/markup.h"

enum { ROWS_IN_VIEW = 10, LONGEST_VALUE = 2000 };

static void add_escaped(struct text *out, const char *text) {
    while (*text) {
        size_t plain = strcspn(text, "<>&\"'");
        text_add_bytes(out, text, plain);
        text += plain;
        if (*text)
            text_printf(out, "&#%d;", *text++);
    }
}

static bool is_short_ascii(const char *text) {
    size_t length = 0;
    while (text[length] >= ' ' && text[length] <= '~')
        length++;
    return !text[length] && length <= LONGEST_VALUE;
}

void add_markup(const struct writer *writer, const char *pattern, const char *const *values) {
    struct text *out = writer->out;
    for (const char *hole; (hole = strstr(pattern, "{}")); pattern = hole + 2) {
        const char *value = *values++; // NOLINT(clang-analyzer-core.*): a value for each hole
        text_add_bytes(out, pattern, (size_t)(hole - pattern));
        add_escaped(out, value && is_short_ascii(value)
                             ? value
                             : printable(out->arena, value, LONGEST_VALUE));
    }
    text_add(out, pattern);
}

const char *as_integer(const struct writer *writer, int64_t value) {
    return value == UNKNOWN ? "-" : arena_printf(writer->out->arena, "%lld", (long long)value);
}

const char *as_decimal(const struct writer *writer, double value) {
    return arena_printf(writer->out->arena, "%.2f", value);
}

static const char *lasting(const struct writer *writer, struct figure (*format)(int64_t),
                           int64_t value) {
    return value == UNKNOWN ? "-" : arena_text(writer->out->arena, format(value).text);
}

const char *as_count(const struct writer *writer, int64_t count) {
    return lasting(writer, format_count, count);
}

const char *as_bytes(const struct writer *writer, int64_t bytes) {
    return lasting(writer, format_bytes, bytes);
}

const char *as_duration(const struct writer *writer, int64_t nanoseconds) {
    return lasting(writer, format_duration, nanoseconds);
}

double percentage(double part, double whole) {
    if (part <= 0 || whole <= 0)
        return 0;
    return part < whole ? 100 * part / whole : 100;
}

void open_section(const struct writer *writer, const char *id, const char *title) {
    MARKUP(writer, "<section id=\"{}\"><h2>{}</h2>\n", id, title);
}

void close_section(const struct writer *writer) {
    MARKUP(writer, "</section>\n");
}

void add_omitted(const struct writer *writer, size_t count) {
    if (count > writer->style.most_rows)
        MARKUP(writer, "<p class=\"quiet\">{} more are left out; --rows shows more.</p>\n",
               as_count(writer, (int64_t)(count - writer->style.most_rows)));
}

void add_rows(const struct writer *writer, const void *rows, size_t count, size_t row_size,
              row_writer *write_row) {
    size_t written = count < writer->style.most_rows ? count : writer->style.most_rows;
    for (size_t i = 0; i < written; i++) {
        if (i == ROWS_IN_VIEW)
            MARKUP(writer, "<details class=\"more\"><summary>{} more</summary>\n",
                   as_count(writer, (int64_t)(count - i)));
        write_row(writer, (const char *)rows + i * row_size);
    }
    add_omitted(writer, count);
    if (written > ROWS_IN_VIEW)
        MARKUP(writer, "</details>\n");
}

static void add_frame(const struct writer *writer, const struct frame *frame) {
    struct arena *arena = writer->out->arena;
    const char *place = "unknown code";
    if (frame->file)
        place = arena_printf(arena, "%s:%lld", frame->file, (long long)or_zero(frame->line));
    else if (frame->module)
        place = arena_printf(arena, "%s+0x%llx", base_name(frame->module),
                             (long long)or_zero(frame->offset));
    const char *name = frame->function ? frame->function : "";
    const char *brief = short_function_name(arena, name);
    MARKUP(writer, "<li class=\"{}\"><b", frame->user ? "user" : "other");
    if (!same_text(name, brief))
        MARKUP(writer, " title=\"{}\"", name);
    MARKUP(writer, ">{}</b> {}{}</li>", brief, place, frame->inlined ? " (inlined)" : "");
}

void add_location(const struct writer *writer, const char *label, const struct location *at) {
    const struct frame *first = at->site ? at->site : at->stack.count ? at->stack.items : NULL;
    if (!first) {
        MARKUP(writer, "<p class=\"quiet\">{} an unknown place</p>\n", label);
        return;
    }
    MARKUP(writer, "<details class=\"stack\"><summary>{} <code>{}</code></summary><ol>", label,
           describe_frame(writer, first));
    LIST_EACH (frame, at->stack)
        add_frame(writer, frame);
    if (at->stack.count == 0)
        add_frame(writer, first);
    MARKUP(writer, "</ol></details>\n");
}

void add_processes(const struct writer *writer, integer_list indices) {
    const char *bracketed = which_processes(writer, indices), *start = strchr(bracketed, '[');
    if (start)
        MARKUP(writer, " <span class=\"tag{}\">{}</span>",
               2 * indices.count <= writer->report->processes.count ? " few" : "",
               arena_copy(writer->out->arena, start + 1, strlen(start) - 2));
}

const char *owner_class(const struct writer *writer, const char *owner) {
    static const char *const classes[] = {"c0", "c1", "c2", "c3", "c4", "c5", "c6", "c7"};
    const char *seen[LENGTH(classes) - 1] = {"program"};
    size_t count = 1;
    LIST_EACH (device, writer->report->devices) {
        LIST_EACH (holder, device->holders) {
            size_t i = 0;
            while (i < count && !same_text(seen[i], holder->name))
                i++;
            if (i == count && count < LENGTH(seen))
                seen[count++] = holder->name;
            if (same_text(holder->name, owner))
                return classes[i];
        }
    }
    return classes[same_text(owner, "program") ? 0 : LENGTH(classes) - 1];
}

/* The pieces that all sections are made of. */
#include "report/text/writer.h"

enum { LINE_WIDTH = 100, FUNCTION_WIDTH = 60 };

const char *shown(const struct writer *writer, const char *name) {
    return printable(writer->out->arena, name, NAME_WIDTH);
}

const char *shown_sentence(const struct writer *writer, const char *sentence) {
    return printable(writer->out->arena, sentence, SENTENCE_WIDTH);
}

const char *short_function_name(struct arena *arena, const char *name) {
    static const char anonymous[] = "(anonymous namespace)::";
    if (name[0] == '<' || name[0] == '(' || strstr(name, "operator"))
        return starts_with(name, anonymous) ? short_function_name(arena, name + strlen(anonymous))
                                            : name;
    struct text kept = {.arena = arena};
    int depth = 0;
    text_add(&kept, "");
    for (const char *at = name; *at && (depth > 0 || *at != '(' || starts_with(at, anonymous));
         at++) {
        if (starts_with(at, anonymous))
            at += strlen(anonymous) - 1;
        else if (*at == '<' || *at == '>')
            depth += *at == '<' ? 1 : -1;
        else if (depth == 0 && *at == ' ')
            kept.length = 0; /* that was the return type */
        else if (depth == 0)
            text_add_bytes(&kept, at, 1);
    }
    return kept.length ? kept.data : name;
}

const char *kernel_title(const struct writer *writer, const char *name, size_t width) {
    struct arena *arena = writer->out->arena;
    name = name ? name : "?";
    name += starts_with(name, "void ") ? strlen("void ") : 0;
    return printable(arena, strlen(name) > width ? short_function_name(arena, name) : name, width);
}

/* The last folder stays: projects have many files called main.cu or __init__.py. */
static const char *short_path(const char *path) {
    const char *start = base_name(path);
    if (strlen(path) <= 40 || start == path)
        return starts_with(path, "./") ? path + 2 : path;
    for (start--; start > path && start[-1] != '/';)
        start--;
    return start;
}

const char *describe_frame(const struct writer *writer, const struct frame *frame) {
    struct arena *arena = writer->out->arena;
    const char *place = "unknown code";
    if (frame->file)
        place = arena_printf(arena, "%s:%lld", shown(writer, short_path(frame->file)),
                             (long long)or_zero(frame->line));
    else if (frame->module)
        place = arena_printf(arena, "%s+0x%llx", shown(writer, base_name(frame->module)),
                             (long long)or_zero(frame->offset));
    if (!frame->function)
        return place;
    return arena_printf(
        arena, "%s  %s%s",
        printable(arena, short_function_name(arena, frame->function), FUNCTION_WIDTH), place,
        frame->inlined ? " (inlined)" : "");
}

void write_emphasised(const struct writer *writer, enum tone tone, const char *text) {
    static const char *const codes[] = {"\033[1m", "\033[1;31m", "\033[1;32m"};
    bool colour = writer->style.colour;
    text_printf(writer->out, "%s%s%s", colour ? codes[tone] : "", text, colour ? "\033[0m" : "");
}

void write_heading(const struct writer *writer, const char *title) {
    text_add(writer->out, "\n");
    write_emphasised(writer, TONE_PLAIN, title);
    text_add(writer->out, "\n");
}

void write_location(const struct writer *writer, const char *label, const struct location *at,
                    size_t most_frames) {
    size_t written = 0;
    /* Without a site, the first frames say more the more there are. */
    most_frames += at->site || most_frames == 1 ? 0 : 2;
    LIST_EACH (frame, at->stack) {
        if (written == most_frames || (at->site && !frame->user))
            continue;
        text_printf(writer->out, "    %-*s %s\n", (int)strlen(label), written++ ? "" : label,
                    describe_frame(writer, frame));
    }
    if (written == 0)
        text_printf(writer->out, "    %s %s\n", label,
                    at->site ? describe_frame(writer, at->site) : "an unknown place");
}

bool row_fits(const struct writer *writer, size_t index, size_t count) {
    if (index == writer->style.most_rows)
        text_printf(writer->out, "  ... and %s more\n",
                    format_count((int64_t)(count - index)).text);
    return index < writer->style.most_rows;
}

void write_wrapped(const struct writer *writer, const char *indent, const char *paragraph) {
    size_t room = LINE_WIDTH - strlen(indent);
    for (bool first = true; *paragraph; first = false) {
        size_t length = strlen(paragraph);
        if (length > room) {
            for (length = room; length > 0 && paragraph[length] != ' ';)
                length--;
            length = length ? length : strcspn(paragraph, " ");
        }
        text_printf(writer->out, "%*s%.*s\n", (int)strlen(indent), first ? indent : "", (int)length,
                    paragraph);
        paragraph += length + strspn(paragraph + length, " ");
    }
}

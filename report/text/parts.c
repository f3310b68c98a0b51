/* The pieces that all sections are made of. */
#include "report/text/writer.h"

#include <ctype.h>

enum { LINE_WIDTH = 100, FUNCTION_WIDTH = 60 };
static const char ANONYMOUS[] = "(anonymous namespace)::";

const char *shown(const struct writer *writer, const char *name) {
    return printable(writer->out->arena, name, NAME_WIDTH);
}

const char *shown_sentence(const struct writer *writer, const char *sentence) {
    return printable(writer->out->arena, sentence, SENTENCE_WIDTH);
}

const char *short_function_name(struct arena *arena, const char *name) {

    if (name[0] == '<' || name[0] == '(' || strstr(name, "operator"))
        return starts_with(name, ANONYMOUS) ? short_function_name(arena, name + strlen(ANONYMOUS))
                                            : name;
    struct text kept = {.arena = arena};
    int depth = 0;
    text_add(&kept, "");
    for (const char *at = name; *at && (depth > 0 || *at != '(' || starts_with(at, ANONYMOUS));
         at++) {
        if (starts_with(at, ANONYMOUS))
            at += strlen(ANONYMOUS) - 1;
        else if (*at == '<' || *at == '>')
            depth += *at == '<' ? 1 : -1;
        else if (depth == 0 && *at == ' ')
            kept.length = 0; /* that was the return type */
        else if (depth == 0)
            text_add_bytes(&kept, at, 1);
    }
    return kept.length ? kept.data : name;
}

/* Template arguments stay: they are all that tells most libraries' kernels apart. */
static const char *without_scopes(struct arena *arena, const char *name, size_t most_bytes) {
    struct text kept = {.arena = arena};
    text_add(&kept, "");
    while (*name && kept.length <= most_bytes) {
        size_t word = starts_with(name, ANONYMOUS) ? strlen(ANONYMOUS) - 2 : 0;
        while (isalnum((uint8_t)name[word]) || name[word] == '_' || (uint8_t)name[word] >= 0x80)
            word++;
        bool is_scope = word > 0 && starts_with(name + word, "::");
        size_t length = word ? word : 1;
        text_add_bytes(&kept, name, is_scope ? 0 : length);
        name += is_scope ? word + 2 : length;
    }
    if (kept.length <= most_bytes)
        return kept.data;
    size_t cut = most_bytes - strlen("...");
    while (cut > 0 && ((uint8_t)kept.data[cut] & 0xc0) == 0x80)
        cut--;
    return arena_printf(arena, "%.*s...", (int)cut, kept.data);
}

const char *kernel_title(const struct writer *writer, const char *name, size_t width) {
    struct arena *arena = writer->out->arena;
    name = name ? name : "?";
    name += starts_with(name, "void ") ? strlen("void ") : 0;
    bool is_long_cpp = strlen(name) > width && strpbrk(name, "<(");
    return printable(arena, is_long_cpp ? without_scopes(arena, name, width) : name, width);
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
    const struct frame *outermost = at->stack.count ? &at->stack.items[at->stack.count - 1] : NULL;
    /* As on a framework's own thread, whose start says more than its allocator's insides. */
    if (!at->site && most_frames == 1 && outermost && outermost->function &&
        at->stack.items[0].function) {
        text_printf(writer->out, "    %s no line of the program, under %s\n", label,
                    shown(writer, short_function_name(writer->out->arena, outermost->function)));
        return;
    }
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

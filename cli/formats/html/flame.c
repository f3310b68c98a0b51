/* Memory or time by stack: callers above, each box as wide as its amount. A framework's hundreds of
 * frames would bury the user's, so they are one box, named after the holder. */
#include "formats/html/markup.h"

enum { ROW_HEIGHT = 22, DEEPEST = 40, FILE_WIDTH = 28, NARROW_PERCENT = 4 };

struct box {
    const char *label, *brief, *colour;
    double bytes;
    LIST(struct box) children;
};

static struct box *enter(const struct page *page, struct box *parent, const char *label,
                         const char *colour, int64_t bytes) {
    label = label ? label : "?";
    struct box *box = LIST_AT(page->view.arena, parent->children, label, strlen(label));
    if (!box->label)
        *box = (struct box){.label = label, .brief = label, .colour = colour};
    box->bytes += (double)bytes;
    return box;
}

/* A box has no room for folders, nor for the hashes that compilers name files with. */
static const char *brief_label(const struct page *page, struct frame frame) {
    frame.file = frame.file ? printable(page->view.arena, base_name(frame.file), FILE_WIDTH) : NULL;
    return describe_frame(page->view.arena, &frame);
}

/* Returns how many boxes deep it is. */
static size_t add_stack(const struct page *page, struct box *box, const struct leak_row *row) {
    size_t depth = 1, user_frames = 0;
    LIST_EACH (frame, row->at.stack)
        user_frames += frame->user;
    for (size_t i = row->at.stack.count; i-- > 0;) {
        struct frame frame = row->at.stack.items[i];
        frame.inlined = false;
        if (!frame.user || user_frames-- > DEEPEST)
            continue;
        box = enter(page, box, describe_frame(page->view.arena, &frame), "frame", row->bytes);
        box->brief = brief_label(page, frame);
        depth++;
    }
    enter(page, box, row->via ? describe_via(page->view.arena, row) : row->call,
          holder_class(page, row->holder ? row->holder : owner_name(row->owner)), row->bytes);
    return depth;
}

static int by_bytes(const void *left, const void *right) {
    const struct box *a = left, *b = right;
    return (a->bytes < b->bytes) - (a->bytes > b->bytes);
}

static void add_boxes(const struct page *page, struct box *parent, double all_bytes, double left,
                      int64_t depth, amount_format *format) {
    LIST_SORT(page->view.arena, parent->children, by_bytes);
    LIST_EACH (box, parent->children) {
        double width = percentage(box->bytes, all_bytes);
        struct figure size = format(box->bytes < 0x1p63 ? (int64_t)box->bytes : INT64_MAX);
        MARKUP(page,
               "<div class=\"{}{}\" style=\"left:{}%;width:{}%;top:{}px\" title=\"{}, {}%: {}\">"
               "<b>{}</b> {}</div>\n",
               box->colour, width < NARROW_PERCENT ? " narrow" : "", as_decimal(page, left),
               as_decimal(page, width), as_integer(page, depth * ROW_HEIGHT), size.text,
               as_decimal(page, width), box->label, size.text, box->brief);
        add_boxes(page, box, all_bytes, left, depth + 1, format);
        left += width;
    }
}

void add_flame_graph(const struct page *page, const char *title, leak_list rows,
                     int64_t omitted_bytes, amount_format *format) {
    struct box root = {0};
    size_t deepest = 0;
    LIST_EACH (row, rows) {
        size_t depth = row->bytes > 0 ? add_stack(page, &root, row) : 0;
        deepest = depth > deepest ? depth : deepest;
    }
    if (deepest == 0)
        return;
    if (omitted_bytes > 0)
        enter(page, &root, "other stacks", "frame", omitted_bytes);
    LIST_EACH (child, root.children)
        root.bytes += child->bytes;
    MARKUP(page, "<h3>{}</h3><div class=\"flame\" style=\"height:{}px\">\n", title,
           as_integer(page, (int64_t)deepest * ROW_HEIGHT));
    add_boxes(page, &root, root.bytes, 0, 0, format);
    MARKUP(page, "</div>\n");
}

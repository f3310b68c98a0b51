#include "report/view/folding.h"

#include "base/hash.h"
#include "report/view/sections.h"

/* The rows' own frames, from the site outwards, form a tree. */
struct node {
    size_t branches; /* a row that ends here counts as a branch */
    bool ends_a_row;
};

struct tree {
    struct arena *arena;
    struct arena_map nodes;
    struct node root;
};

static uint64_t hash_of(const char *text) {
    return text ? hash_bytes(text, strlen(text)) : 0;
}

static struct node *child_of(struct tree *tree, struct node *parent, const struct frame *frame) {
    uint64_t key[] = {(uintptr_t)parent, hash_of(frame->file ? frame->file : frame->module),
                      (uint64_t)(frame->file ? frame->line : frame->offset)};
    uintptr_t *child = arena_map_at(tree->arena, &tree->nodes, key, sizeof key);
    if (!*child) {
        *child = (uintptr_t)arena_alloc(tree->arena, sizeof(struct node));
        parent->branches++;
    }
    return (struct node *)*child;
}

static bool is_main_place(const struct row *detail) {
    return detail->form == FORM_PLACE && detail->with_callers && detail->at->site;
}

static void add_to_tree(struct tree *tree, const struct location *at) {
    struct node *node = &tree->root;
    LIST_EACH (frame, at->stack)
        node = frame->user ? child_of(tree, node, frame) : node;
    node->branches += !node->ends_a_row;
    node->ends_a_row = true;
}

static const struct location *location_from(struct arena *arena, const struct location *at,
                                            struct frame *frame) {
    struct location *rest = arena_alloc(arena, sizeof *rest);
    rest->site = rest->stack.items = frame;
    rest->stack.count = at->stack.count - (size_t)(frame - at->stack.items);
    return rest;
}

/* A row's place is its last detail. Of the branches added after it, only the last shows its
 * callers. */
static void add_branches(const struct view *view, struct tree *tree, struct row *row) {
    const struct location *at = row->details.items[row->details.count - 1].at;
    struct node *node = &tree->root;
    int64_t folded = 0;
    LIST_EACH (frame, at->stack) {
        if (!frame->user)
            continue;
        if (node != &tree->root && node->branches > 1) {
            const char *label = folded ? arena_printf(view->arena, "through %s, from",
                                                      counted(view->arena, folded, "shared frame"))
                                       : "from";
            row->details.items[row->details.count - 1].with_callers = false;
            add_place(view, row, label, location_from(view->arena, at, frame))->with_callers = true;
            folded = 0;
        } else {
            folded += node != &tree->root;
        }
        node = child_of(tree, node, frame);
    }
}

void tell_rows_apart(const struct view *view, struct section *section) {
    struct tree tree = {.arena = view->arena};
    LIST_EACH (row, section->rows)
        LIST_EACH (detail, row->details)
            if (is_main_place(detail))
                add_to_tree(&tree, detail->at);
    LIST_EACH (row, section->rows) {
        struct row whole = *row;
        memset(&row->details, 0, sizeof row->details);
        LIST_EACH (detail, whole.details) {
            *LIST_ADD(view->arena, row->details) = *detail;
            if (is_main_place(detail))
                add_branches(view, &tree, row);
        }
    }
}

#include "diff/pairs.h"

#include "merge/identity.h"
#include "report/summary.h"

enum place { SAME_LINES, SAME_FUNCTIONS };
enum amount { SAME_AMOUNT, SAME_BLOCK_SIZE, ANY_AMOUNT };

/* The ways to pair rows, the surest first. A leak that both moved and changed its block size counts
 * as new: it looks the same as one leak fixed and another made in that function. */
static const struct likeness {
    enum place place;
    enum amount amount;
} likenesses[] = {
    {SAME_LINES, SAME_AMOUNT},         {SAME_FUNCTIONS, SAME_AMOUNT}, {SAME_LINES, SAME_BLOCK_SIZE},
    {SAME_FUNCTIONS, SAME_BLOCK_SIZE}, {SAME_LINES, ANY_AMOUNT},
};

static struct item **first_alike(struct text *key, struct arena_map *map, const struct item *item,
                                 struct likeness likeness) {
    key->length = 0;
    key_add_text(key, item->what);
    (likeness.place == SAME_LINES ? key_add_location : key_add_functions)(key, item->at);
    if (likeness.amount == SAME_AMOUNT)
        key_add_integer(key, item->count);
    if (likeness.amount != ANY_AMOUNT)
        key_add_integer(key, likeness.amount == SAME_BLOCK_SIZE && item->count > 0
                                 ? item->bytes / item->count
                                 : item->bytes);
    return (struct item **)map_at_key(key->arena, map, key);
}

static void pair_alike(struct arena *arena, item_list old, item_list new,
                       struct likeness likeness) {
    struct arena_map waiting = {0};
    struct text key = {.arena = arena};
    for (size_t i = old.count; i-- > 0;) {
        if (old.items[i].partner)
            continue;
        struct item **first = first_alike(&key, &waiting, &old.items[i], likeness);
        old.items[i].next_alike = *first;
        *first = &old.items[i];
    }
    LIST_EACH (item, new) {
        if (item->partner)
            continue;
        struct item **first = first_alike(&key, &waiting, item, likeness);
        if (!*first)
            continue;
        item->partner = *first;
        (*first)->partner = item;
        *first = (*first)->next_alike;
    }
}

static void add_if_changed(struct arena *arena, pair_list *pairs, const struct item *old,
                           const struct item *new) {
    struct pair pair = {old, new, (new ? new : old)->row,
                        bounded_sum(new ? new->bytes : 0, old ? -old->bytes : 0),
                        bounded_sum(new ? new->count : 0, old ? -old->count : 0)};
    if (pair.more_bytes || pair.more_count)
        *LIST_ADD(arena, *pairs) = pair;
}

static int by_rise(const void *left, const void *right) {
    const struct pair *a = left, *b = right;
    int order = larger_first(a->more_bytes, b->more_bytes);
    return order ? order : larger_first(a->more_count, b->more_count);
}

pair_list changed_pairs(struct arena *arena, item_list old, item_list new, bool lines_may_move) {
    pair_list pairs = {0};
    for (size_t i = 0; i < LENGTH(likenesses); i++)
        if (lines_may_move || likenesses[i].place == SAME_LINES)
            pair_alike(arena, old, new, likenesses[i]);
    LIST_EACH (item, new)
        add_if_changed(arena, &pairs, item->partner, item);
    LIST_EACH (item, old)
        if (!item->partner)
            add_if_changed(arena, &pairs, item, NULL);
    LIST_SORT(arena, pairs, by_rise);
    return pairs;
}

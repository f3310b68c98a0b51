#include "unit.h"

TEST(memory_is_zeroed_aligned_and_apart) {
    struct piece {
        uint8_t *bytes;
        size_t size;
    } pieces[200];
    for (size_t i = 0; i < LENGTH(pieces); i++) {
        size_t size = i % 50 == 7 ? 300000 : random_below(5000);
        pieces[i] = (struct piece){arena_alloc(&scratch, size), size};
        assert_int_equal((uintptr_t)pieces[i].bytes % 16, 0);
        size_t zeros = 0;
        while (zeros < size && pieces[i].bytes[zeros] == 0)
            zeros++;
        assert_int_equal(zeros, size);
        memset(pieces[i].bytes, (int)i + 1, size);
    }
    for (size_t i = 0; i < LENGTH(pieces); i++)
        if (pieces[i].size)
            assert_true(pieces[i].bytes[0] == i + 1 &&
                        pieces[i].bytes[pieces[i].size - 1] == i + 1);
}

TEST(copies_are_terminated) {
    assert_string_equal(arena_copy(&scratch, "0123456789abcdefXYZ", 16), "0123456789abcdef");
    assert_null(arena_text(&scratch, NULL));
    assert_int_equal(strlen(arena_printf(&scratch, "%0*d", 400000, 1)), 400000);
}

static void ask_too_much(struct arena *arena, void *steps) {
    ++*(int *)steps;
    arena_alloc(arena, (size_t)1 << 60);
    fail_msg("an exbibyte was granted");
}

TEST(running_out_abandons_the_job_and_keeps_what_was_there) {
    int steps = 0;
    const char *kept = arena_text(&scratch, "kept");
    assert_false(arena_try(&scratch, ask_too_much, &steps));
    assert_int_equal(steps, 1);
    assert_string_equal(kept, "kept");
    assert_string_equal(arena_text(&scratch, "more"), "more");
}

static void survive_an_inner_job(struct arena *arena, void *steps) {
    assert_false(arena_try(arena, ask_too_much, steps));
    ask_too_much(arena, steps);
}

TEST(jobs_nest) {
    int steps = 0;
    assert_false(with_arena(survive_an_inner_job, &steps));
    assert_int_equal(steps, 2);
}

struct pair {
    int key, order, filler;
};

static int by_key(const void *a, const void *b) {
    return larger_first(((const struct pair *)a)->key, ((const struct pair *)b)->key);
}

TEST(lists_of_every_length_sort_stably) {
    for (int length = 0; length < 140; length++) {
        LIST(struct pair) list = {0};
        for (int i = 0; i < length; i++)
            *LIST_ADD(&scratch, list) = (struct pair){(int)random_below(9), i, -i};
        LIST_SORT(&scratch, list, by_key);
        int visited = 0;
        LIST_EACH (pair, list) {
            assert_int_equal(pair->filler, -pair->order);
            if (visited++ > 0)
                assert_true(pair[-1].key > pair->key ||
                            (pair[-1].key == pair->key && pair[-1].order < pair->order));
        }
        assert_int_equal(visited, length);
    }
}

struct span {
    int64_t start, length;
};

TEST(a_list_sorts_by_a_member_either_way) {
    LIST(struct span) list = {0};
    for (int64_t i = 0; i < 9; i++)
        *LIST_ADD(&scratch, list) = (struct span){i, i % 3};
    LIST_SORT_BY(&scratch, list, length, descending);
    for (int i = 0; i < 9; i++)
        assert_int_equal(list.items[i].start, 2 - i / 3 + i % 3 * 3);
    LIST_SORT_BY(&scratch, list, start, ascending);
    for (int i = 0; i < 9; i++)
        assert_int_equal(list.items[i].start, i);
}

TEST(a_key_finds_its_item_while_the_list_grows) {
    LIST(int) list = {0};
    for (int pass = 0; pass < 2; pass++) {
        for (int key = 0; key < 100; key++) {
            int *item = LIST_AT(&scratch, list, &key, sizeof key);
            assert_int_equal(*item, pass * key);
            *item = key;
        }
    }
    assert_int_equal(list.count, 100);
}

TEST(an_item_added_after_shrinking_is_zeroed) {
    LIST(int) list = {0};
    *LIST_ADD(&scratch, list) = 7;
    list.count = 0;
    assert_int_equal(*LIST_ADD(&scratch, list), 0);
}

TEST(a_map_tells_keys_apart_by_bytes_and_length) {
    struct arena_map map = {0};
    static const char zeros[40];
    for (uintptr_t pass = 0; pass < 2; pass++) {
        for (uint64_t key = 1; key < 20000; key++) {
            uintptr_t *word = arena_map_at(&scratch, &map, &key, sizeof key);
            assert_int_equal(*word, pass * key);
            *word = key;
        }
        for (size_t size = 0; size <= sizeof zeros; size++)
            assert_int_equal((*arena_map_at(&scratch, &map, zeros, size))++, pass);
    }
}

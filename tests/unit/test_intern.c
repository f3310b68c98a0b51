#include "unit.h"

#include "base/heap.h"
#include "support/intern.h"

INTERN_TABLE(roomy, "roomy things");
DETAIL_TABLE(large, "large things");

struct record {
    uint64_t key;
    atomic_uint_least64_t value;
};

static struct record *record_at(const struct intern_table *table, uint64_t key) {
    /* The second table's records are large, so that few fill it. */
    return intern(table, &key, sizeof key, table == &roomy ? sizeof(struct record) : 100 * KIB);
}

TEST(a_key_has_one_record) {
    uint64_t key = 7;
    assert_null(intern_find(&roomy, &key, sizeof key));
    assert_null(intern_first(&roomy));
    struct record *record = record_at(&roomy, key);
    assert_int_equal(record->key, 7);
    assert_int_equal(record->value, 0);
    assert_ptr_equal(record_at(&roomy, key), record);
    assert_ptr_equal(intern_find(&roomy, &key, sizeof key), record);
    assert_null(intern_find(&roomy, &key, sizeof key - 1));
    assert_null(intern_find(&large, &key, sizeof key));
}

TEST(the_first_copy_is_kept) {
    struct record *first = intern_add(&roomy, &(struct record){1, 10}, 8, sizeof *first);
    assert_ptr_equal(intern_add(&roomy, &(struct record){1, 20}, 8, sizeof *first), first);
    assert_int_equal(first->value, 10);
}

TEST(texts_are_copied_once) {
    char name[] = "kernel";
    const char *interned = intern_text(name);
    name[0] = 'c';
    assert_string_equal(interned, "kernel");
    assert_ptr_equal(intern_text("kernel"), interned);
    assert_ptr_not_equal(intern_text("kerne"), interned);
}

TEST(a_full_table_keeps_its_records_in_order_and_counts_refusals) {
    uint64_t accepted = 0, visited = 0;
    for (uint64_t key = 0; key < 1000; key++)
        accepted += record_at(&large, key) != NULL;
    assert_in_range(accepted, 50, intern_cap(&large) / (100 * KIB));
    assert_true(large.state->bytes <= intern_cap(&large));
    INTERN_EACH (struct record, record, large) {
        assert_int_equal(record->key, visited);
        assert_ptr_equal(record_at(&large, visited++), record);
    }
    assert_int_equal(visited, accepted);
    assert_int_equal(large.state->refused, 1000 - accepted);

    assert_non_null(record_at(&roomy, 1));
    assert_ptr_equal(intern_full_tables, &large);
    assert_null(large.state->next_full);
}

TEST(without_memory_old_records_remain) {
    struct record *old = record_at(&roomy, 1);
    heap_exhausted = true;
    assert_null(record_at(&roomy, 2));
    assert_null(record_at(&large, 2));
    assert_ptr_equal(record_at(&roomy, 1), old);
}

enum { THREADS = 4, KEYS = 5000 };

static void count_every_key(size_t number) {
    for (uint64_t i = 0; i < KEYS; i++) {
        record_at(&roomy, number % 2 ? i : KEYS - 1 - i)->value++;
        record_at(&large, i);
    }
}

TEST(racing_threads_share_each_record) {
    in_threads(THREADS, count_every_key);
    size_t visited = 0;
    INTERN_EACH (struct record, record, roomy) {
        assert_int_equal(record->value, THREADS);
        visited++;
    }
    assert_int_equal(visited, KEYS);
    assert_ptr_equal(intern_full_tables, &large);
    assert_null(large.state->next_full);
}

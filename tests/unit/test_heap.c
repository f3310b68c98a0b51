#include "unit.h"

#include "base/heap.h"

static atomic_int damaged;

static bool is_all(const uint8_t *bytes, size_t size, uint8_t value) {
    return size == 0 || (bytes[0] == value && memcmp(bytes, bytes + 1, size - 1) == 0);
}

static void churn(size_t number) {
    struct {
        uint8_t *bytes;
        size_t size;
    } held[64] = {0};
    for (int step = 0; step < 10000; step++) {
        size_t i = random_below(LENGTH(held));
        uint8_t mark = (uint8_t)(1 + number * LENGTH(held) + i);
        damaged += !is_all(held[i].bytes, held[i].size, mark);
        heap_free(held[i].bytes, held[i].size);
        held[i].size = random_below(2) ? random_below(100) : 2030 + random_below(24);
        held[i].bytes = heap_alloc(held[i].size);
        damaged += (uintptr_t)held[i].bytes % 16 != 0 || !is_all(held[i].bytes, held[i].size, 0);
        memset(held[i].bytes, mark, held[i].size);
    }
}

TEST(threads_get_zeroed_blocks_that_never_overlap) {
    in_threads(3, churn);
    assert_int_equal(damaged, 0);
}

TEST(freed_blocks_are_used_again) {
    void *first = heap_alloc(40);
    heap_free(first, 40);
    assert_ptr_equal(heap_alloc(48), first);
}

TEST(the_first_failure_is_final) {
    assert_non_null(heap_alloc(5));
    assert_false(heap_exhausted);
    assert_null(heap_alloc((size_t)1 << 60));
    assert_true(heap_exhausted);
    assert_null(heap_alloc(1));
    assert_null(heap_alloc(4096));
}

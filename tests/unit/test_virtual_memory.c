#include "unit.h"

#include "record/virtual_memory.h"

enum { SIZE = 2 << 20, BASE = 1 << 30 };

static void create(uint64_t handle, int64_t bytes) {
    virtual_create(&(struct allocation){.space = KIND_VIRTUAL,
                                        .address = handle,
                                        .bytes = bytes,
                                        .source = {.call = "cuMemCreate", .kind = KIND_VIRTUAL}});
}

static void release(uint64_t handle, bool succeeds) {
    virtual_finish(virtual_begin_release(handle), succeeds, 0);
}

static void unmap(uintptr_t address, size_t size, bool succeeds) {
    virtual_finish(virtual_begin_unmap(address, size), succeeds, 0);
}

#define assert_live(bytes) assert_int_equal(device_at(0)->live[KIND_VIRTUAL], bytes)

TEST(memory_outlives_its_handle_while_mapped) {
    create(1, SIZE);
    virtual_map(BASE, SIZE, 1, NULL);
    virtual_map(BASE + SIZE, SIZE, 1, NULL);
    release(1, true);
    unmap(BASE, SIZE, true);
    assert_live(SIZE);
    unmap(BASE + SIZE, SIZE, true);
    assert_live(0);
    assert_int_equal(device_at(0)->peak_bytes, SIZE);
}

TEST(memory_outlives_its_mapping_while_held) {
    create(1, SIZE);
    virtual_map(BASE, SIZE, 1, NULL);
    unmap(BASE, SIZE, true);
    assert_live(SIZE);
    release(1, true);
    assert_live(0);
}

TEST(each_retain_and_import_needs_a_release) {
    create(1, SIZE);
    create(1, SIZE);
    virtual_map(BASE, SIZE, 1, NULL);
    virtual_retain(1, BASE + SIZE - 1);
    virtual_retain(1, BASE + SIZE); /* outside the mapping */
    unmap(BASE, SIZE, true);
    for (int held = 3; held > 0; held--) {
        assert_live(SIZE);
        release(1, true);
    }
    assert_live(0);
}

TEST(a_released_handle_can_be_retained_from_its_mapping) {
    create(1, SIZE);
    virtual_map(BASE, SIZE, 1, NULL);
    release(1, true);
    virtual_retain(1, BASE);
    unmap(BASE, SIZE, true);
    assert_live(SIZE);
    release(1, true);
    assert_live(0);
}

TEST(a_reused_handle_is_other_memory) {
    create(1, SIZE);
    virtual_map(BASE, SIZE, 1, NULL);
    struct reference *under_way = virtual_begin_release(1);
    create(1, 3 * SIZE); /* by another thread, before the release has returned */
    virtual_finish(under_way, true, 0);
    assert_live(4 * SIZE);
    unmap(BASE, SIZE, true);
    assert_live(3 * SIZE);
}

TEST(a_failed_call_changes_nothing) {
    create(1, SIZE);
    create(1, SIZE);
    virtual_map(BASE, SIZE, 1, NULL);
    for (int held = 2; held > 0; held--) {
        release(1, false);
        unmap(BASE, SIZE, false);
        release(1, true);
    }
    assert_live(SIZE);
    unmap(BASE, SIZE, true);
    assert_live(0);
}

TEST(one_unmap_covers_neighbours_and_gaps_but_no_more) {
    static const uintptr_t slots[] = {0, 1, 3, 4};
    for (size_t i = 0; i < LENGTH(slots); i++) {
        create(1, 1 << i);
        virtual_map(BASE + slots[i] * SIZE, SIZE, 1, NULL);
        release(1, true);
    }
    unmap(BASE, 4 * SIZE, true);
    assert_live(8);
}

TEST(unknown_handles_and_addresses_are_ignored) {
    create(1, SIZE);
    virtual_map(BASE, SIZE, 2, NULL);
    release(2, true);
    unmap(BASE, SIZE, true);
    assert_live(SIZE);
}

static void map_and_unmap(size_t number) {
    for (int round = 0; round < 2000; round++) {
        create(2 + number, SIZE);
        virtual_map(BASE + 2 * number * SIZE, SIZE, 2 + number, NULL);
        virtual_map(BASE + (2 * number + 1) * SIZE, SIZE, 1, NULL);
        release(2 + number, true);
        unmap(BASE + 2 * number * SIZE, 2 * SIZE, true);
    }
}

TEST(threads_keep_the_counts_exact) {
    create(1, 1);
    in_threads(4, map_and_unmap);
    assert_live(1);
    release(1, true);
    assert_live(0);
}

#include "unit.h"

#include "base/heap.h"
#include "record/ledger.h"

static const char context[] = "context";

static void add(enum kind space, enum kind kind, uintptr_t address, int64_t bytes) {
    ledger_add(&(struct allocation){.space = space,
                                    .address = address,
                                    .bytes = bytes,
                                    .context = context,
                                    .source = {.call = "allocate", .kind = kind}});
}

static bool take(uintptr_t address, const struct stack *stack) {
    struct block taken;
    return ledger_take(KIND_DEVICE, address, stack, 0, &taken);
}

TEST(an_interior_pointer_finds_its_block) {
    struct block found;
    add(KIND_DEVICE, KIND_DEVICE, 1000, 100);
    add(KIND_ARRAY, KIND_ARRAY, 1000, 500);
    assert_true(ledger_find_containing(KIND_DEVICE, 1099, &found));
    assert_int_equal(found.address, 1000);
    assert_false(ledger_find_containing(KIND_DEVICE, 1100, &found));
    assert_false(ledger_find_containing(KIND_DEVICE, 999, &found));
    assert_false(ledger_find_containing(KIND_ARRAY, 1001, &found));
    assert_false(take(1001, NULL));
}

TEST(the_newest_free_of_an_address_is_remembered) {
    static const struct stack freeing, resetting;
    struct freed_block found;
    add(KIND_DEVICE, KIND_DEVICE, 1000, 100);
    assert_false(ledger_find_freed(KIND_DEVICE, 1000, &found));
    take(1000, &freeing);
    add(KIND_DEVICE, KIND_DEVICE, 1000, 10);
    ledger_sweep(context, &resetting, 0);
    assert_true(ledger_find_freed(KIND_DEVICE, 1005, &found));
    assert_true(found.by_reset && found.stack == &resetting);
    assert_true(ledger_find_freed(KIND_DEVICE, 1050, &found));
    assert_true(!found.by_reset && found.stack == &freeing);
    assert_false(ledger_find_freed(KIND_REGISTERED, 1000, &found));
}

TEST(the_history_of_frees_is_bounded) {
    struct freed_block found;
    for (uintptr_t address = 1; address <= FREED_HISTORY_LENGTH + 1; address++) {
        add(KIND_DEVICE, KIND_DEVICE, address, 1);
        take(address, NULL);
    }
    assert_false(ledger_find_freed(KIND_DEVICE, 1, &found));
    assert_true(ledger_find_freed(KIND_DEVICE, 2, &found));
}

TEST(totals_stay_exact_past_the_limit_on_sites) {
    enum { SITES = 40000 };
    const struct stack *stacks = arena_alloc(&scratch, SITES * sizeof *stacks);
    for (uintptr_t i = 0; i < SITES; i++)
        ledger_add(&(struct allocation){.address = 1 + i, .bytes = 3, .source.stack = &stacks[i]});
    int64_t bytes = 0, without_a_stack = 0;
    GROUP_EACH (group) {
        bytes += group->live.bytes;
        without_a_stack += group->source.stack ? 0 : group->live.count;
    }
    assert_int_equal(bytes, 3 * SITES);
    assert_int_equal(device_at(0)->peak_bytes, 3 * SITES);
    assert_in_range(without_a_stack, 1, SITES - 1000);
}

TEST(without_memory_frees_still_count) {
    add(KIND_DEVICE, KIND_DEVICE, 1000, 100);
    heap_exhausted = true;
    add(KIND_DEVICE, KIND_DEVICE, 2000, 7);
    assert_true(take(1000, NULL));
    assert_false(take(2000, NULL));
    assert_int_equal(device_at(0)->live_bytes, 0);
}

enum { THREADS = 4, ROUNDS = 5000 };

static void allocate_and_free(size_t number) {
    for (uintptr_t round = 0; round < ROUNDS; round++) {
        uintptr_t address = 1 + number + THREADS * round;
        add(KIND_DEVICE, KIND_DEVICE, address, 10);
        if (round % 5)
            take(address, NULL);
    }
}

TEST(threads_keep_the_totals_exact) {
    in_threads(THREADS, allocate_and_free);
    int64_t kept = 10 * THREADS * ROUNDS / 5;
    assert_int_equal(device_at(0)->live_bytes, kept);
    assert_in_range(device_at(0)->peak_bytes, kept, kept + 10 * THREADS);
    assert_int_equal(LOAD(groups_first)->allocations, THREADS * ROUNDS);
    assert_int_equal(group_at_peak(LOAD(groups_first)).bytes, device_at(0)->peak_bytes);
}

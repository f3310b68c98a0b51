/* Random operations on the ledger and on a model that recounts everything after each one. */
#include "unit.h"

#include "record/ledger.h"
#include "support/process.h"

enum { SEEDS = 40, STEPS = 600 };
enum { SPACES = 2, ADDRESSES = 12, DEVICES = 2, SITES = 3, STATUSES = 2, CONTEXTS = 3 };

static const struct stack sites[SITES];
static const char contexts[CONTEXTS];

struct origin_of_block {
    int device, site, status;
    enum kind kind;
};

struct model_block {
    int references; /* 0 if there is no block */
    int64_t bytes;
    const void *context;
    struct origin_of_block from;
};

struct amounts {
    struct amount of[SITES][KIND_COUNT][STATUSES];
};

static struct {
    struct model_block blocks[SPACES][ADDRESSES];
    struct model_device {
        struct amounts live, at_peak, swept;
        int64_t live_bytes, peak_bytes, peak_time_ns, of_kind[KIND_COUNT], peak_of_kind[KIND_COUNT];
    } devices[DEVICES];
} model;

static uint64_t seed;
static int64_t now;

#define EXPECT(actual, expected)                                                             \
    do {                                                                                     \
        if ((actual) != (expected))                                                          \
            fail_msg("seed %d, step %d: %s is %lld, not %lld", (int)seed, (int)now, #actual, \
                     (long long)(actual), (long long)(expected));                            \
    } while (0)

static void count_in(struct amounts *amounts, const struct model_block *block) {
    struct amount *amount = &amounts->of[block->from.site][block->from.kind][block->from.status];
    amount->bytes += block->bytes;
    amount->count++;
}

static void recount_device(int index) {
    struct model_device *device = &model.devices[index];
    memset(&device->live, 0, sizeof device->live);
    memset(device->of_kind, 0, sizeof device->of_kind);
    device->live_bytes = 0;
    for (size_t i = 0; i < SPACES * ADDRESSES; i++) {
        const struct model_block *block = &model.blocks[i / ADDRESSES][i % ADDRESSES];
        if (block->references == 0 || block->from.device != index)
            continue;
        count_in(&device->live, block);
        device->of_kind[block->from.kind] += block->bytes;
        device->live_bytes += kind_is(block->from.kind, ON_DEVICE) ? block->bytes : 0;
    }
    for (int kind = 0; kind < KIND_COUNT; kind++)
        if (device->of_kind[kind] > device->peak_of_kind[kind])
            device->peak_of_kind[kind] = device->of_kind[kind];
    if (device->live_bytes > device->peak_bytes) {
        device->peak_bytes = device->live_bytes;
        device->peak_time_ns = now;
        device->at_peak = device->live;
    }
}

static void compare_groups(int index) {
    const struct model_device *expected = &model.devices[index];
    int64_t live_bytes = 0, bytes_at_peak = 0;
    GROUP_EACH (group) {
        struct source from = group->source;
        if (from.device != index)
            continue;
#define OF_GROUP(amounts) expected->amounts.of[from.stack - sites][from.kind][from.status]
        EXPECT(group->live.bytes, OF_GROUP(live).bytes);
        EXPECT(group->live.count, OF_GROUP(live).count);
        EXPECT(group->swept.bytes, OF_GROUP(swept).bytes);
        EXPECT(group->swept.count, OF_GROUP(swept).count);
        EXPECT(group_at_peak(group).bytes, OF_GROUP(at_peak).bytes);
        EXPECT(group_at_peak(group).count, OF_GROUP(at_peak).count);
        if (kind_is(from.kind, ON_DEVICE)) {
            live_bytes += group->live.bytes;
            bytes_at_peak += group_at_peak(group).bytes;
            EXPECT(group->holder->live_bytes, expected->live_bytes);
            EXPECT(group->holder->peak_bytes, expected->peak_bytes);
        }
    }
    EXPECT(live_bytes, expected->live_bytes);
    EXPECT(bytes_at_peak, expected->peak_bytes);
}

static void compare(void) {
    for (int index = 0; index < DEVICES; index++) {
        recount_device(index);
        const struct model_device *expected = &model.devices[index];
        const struct device *device = device_at(index);
        EXPECT(device->live_bytes, expected->live_bytes);
        EXPECT(device->peak_bytes, expected->peak_bytes);
        EXPECT(device->peak_time_ns, expected->peak_time_ns);
        for (int kind = 0; kind < KIND_COUNT; kind++) {
            EXPECT(device->live[kind], expected->of_kind[kind]);
            EXPECT(device->peak[kind], expected->peak_of_kind[kind]);
        }
        compare_groups(index);
    }
}

struct slot {
    enum kind space;
    uintptr_t address;
    struct model_block *block;
};

static void allocate(struct slot slot) {
    static const enum kind tried_kinds[] = {KIND_DEVICE,  KIND_DEVICE, KIND_POOL, KIND_ARRAY,
                                            KIND_MANAGED, KIND_IPC,    KIND_IPC,  KIND_STREAM};
    struct origin_of_block from = {(int)random_below(DEVICES), (int)random_below(SITES),
                                   STATUS_ORDINARY, tried_kinds[random_below(LENGTH(tried_kinds))]};
    /* Few sizes make ties with the peak common; slow growth keeps new peaks coming. */
    int64_t bytes = from.kind == KIND_STREAM ? 0 : (int64_t)random_below(4 + (uint64_t)now / 50);
    const void *context = random_below(4) ? &contexts[random_below(CONTEXTS)] : NULL;
    ledger_add(&(struct allocation){.space = slot.space,
                                    .address = slot.address,
                                    .bytes = bytes << 31,
                                    .context = context,
                                    .time_ns = now,
                                    .source = {.stack = &sites[from.site],
                                               .call = "allocate",
                                               .device = from.device,
                                               .kind = from.kind}});
    if (slot.block->references && slot.block->from.kind == KIND_IPC && from.kind == KIND_IPC)
        slot.block->references++;
    else
        *slot.block = (struct model_block){1, bytes << 31, context, from};
}

static void release(struct slot slot, bool real_free_fails) {
    struct block taken;
    bool found = ledger_take(slot.space, slot.address, NULL, now, &taken);
    EXPECT(found, slot.block->references > 0);
    if (!found)
        return;
    EXPECT(taken.bytes, slot.block->bytes);
    slot.block->references--;
    if (real_free_fails) {
        compare();
        ledger_restore(slot.space, &taken, now);
        slot.block->references++;
    }
}

static void sweep(const void *context) {
    ledger_sweep(context, NULL, now);
    for (size_t i = 0; i < SPACES * ADDRESSES; i++) {
        struct model_block *block = &model.blocks[i / ADDRESSES][i % ADDRESSES];
        if (block->references && block->context == context) {
            count_in(&model.devices[block->from.device].swept, block);
            block->references = 0;
        }
    }
}

static void set_status(struct slot slot, enum block_status status) {
    bool found = ledger_set_status(slot.space, slot.address, ANY_HANDLE, status, now);
    EXPECT(found, slot.block->references > 0);
    slot.block->from.status = status;
}

static void take_a_step(void) {
    uint64_t space = random_below(SPACES), address = random_below(ADDRESSES);
    struct slot slot = {(enum kind)space, (address + 1) << 40, &model.blocks[space][address]};
    uint64_t choice = random_below(100);
    if (choice < 50)
        allocate(slot);
    else if (choice < 90)
        release(slot, choice >= 80);
    else if (choice < 97)
        set_status(slot, (enum block_status)random_below(STATUSES));
    else
        sweep(&contexts[random_below(CONTEXTS)]);
}

TEST(the_ledger_agrees_with_the_model_after_every_step) {
    for (seed = 1; seed <= SEEDS; seed++) {
        process_forget(false);
        memset(&model, 0, sizeof model);
        seed_random(seed);
        for (now = 1; now <= STEPS; now++) {
            take_a_step();
            compare();
        }
    }
}

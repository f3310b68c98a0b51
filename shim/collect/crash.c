/* A crash on a device address: the host used a pointer that only the GPU can. */
#include "base/text.h"
#include "collect/collect.h"
#include "report/names.h"

static const char *place_of(struct collector *collector, const struct stack *stack) {
    const struct location *at = locate(collector, stack);
    return at->site ? describe_frame(collector->arena, at->site) : "an unknown place";
}

void note_crash(struct collector *collector) {
    uintptr_t address = collector->ending->crash_address;
    struct freed_block freed = {0};
    /* Unlike the totals, the table of blocks cannot be read while it changes. */
    if (address == 0 || collector->ledger_is_stuck || !ledger_lock_soon())
        return;
    bool is_live = ledger_find_containing(KIND_DEVICE, address, &freed.block) ||
                   ledger_find_containing(KIND_ADDRESS_RANGE, address, &freed.block);
    bool was_freed = !is_live && ledger_find_freed(KIND_DEVICE, address, &freed);
    ledger_unlock();
    if (!is_live && !was_freed)
        return;
    const struct source *source = &freed.block.group->source;
    bool on_device = kind_is(source->kind, ON_DEVICE | NAMES_DEVICE_MEMORY);
    add_note(collector, "crash",
             "The host crashed on %s address: %#lx is at offset %s of a %s-byte %s block, "
             "allocated at %s%s%s.%s",
             on_device ? "a device" : "a CUDA", address,
             format_count((int64_t)(address - freed.block.address)).text,
             format_count(freed.block.bytes).text, kinds[source->kind].name,
             place_of(collector, source->stack), was_freed ? " and freed at " : "",
             was_freed ? place_of(collector, freed.stack) : "",
             on_device && is_live ? " Only the GPU and CUDA's copies can use that memory." : "");
}

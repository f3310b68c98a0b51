#include "record/tensor_log.h"

#include "record/tensor_table.h"

#include <errno.h>
#include <sys/param.h>

enum { LOG_LENGTH = 256, FREED = -1 };

struct note {
    uintptr_t address;
    int64_t time_ns, bytes; /* FREED, and no more, for a free */
    int64_t reserved_bytes;
    struct source source;
};

/* Guarded by the ledger's lock. */
static PER_PROCESS struct {
    struct note *next, *end; /* equal while there is no room */
    struct note *notes;
    struct tensor_table live;
    struct group *last_group;
} tensors;

/* Tensors swing with every step, so their history holds the lowest level of each interval. */
static void account(const struct live_tensor *tensor, int sign, const struct note *note) {
    struct group *group = tensor->group;
    struct tensor_level *level = &group->device->tensors;
    if (UNLIKELY(series_is_due(&group->history, note->time_ns)))
        series_advance_lows(&group->history, note->time_ns, group->live.bytes);
    group_change(group, sign, tensor->bytes);
    series_note_level(&group->history, group->live.bytes);
    if (UNLIKELY(series_is_due(&level->made_by_then, note->time_ns)))
        series_advance(&level->made_by_then, note->time_ns, level->made);
    level->live_bytes += sign * tensor->bytes;
    if (sign < 0)
        return;
    group->allocations++;
    level->made++;
    level->span.top = MAX(level->span.top, level->live_bytes);
    if (UNLIKELY(level->live_bytes > level->peak_bytes)) {
        level->peak_bytes = level->live_bytes;
        level->peak_time_ns = note->time_ns;
        level->peak_number++;
    }
    if (level->live_bytes == level->peak_bytes)
        level->reserved_at_peak = note->reserved_bytes;
}

static void enter(const struct note *note, bool has_room) {
    struct live_tensor *slot = tensor_table_find(&tensors.live, note->address);
    if (slot->address)
        account(slot, -1, note);
    struct group *group = note->bytes != FREED && has_room
                              ? ledger_group_after(tensors.last_group, &note->source)
                              : NULL;
    if (group && note->address) {
        tensor_table_fill(&tensors.live, slot,
                          (struct live_tensor){note->address, note->bytes, group});
        account(slot, 1, note);
        tensors.last_group = group;
    } else if (slot->address) {
        tensor_table_remove(&tensors.live, slot);
    }
}

bool tensor_log_is_empty(void) {
    return tensors.next == tensors.notes;
}

HOT APART void tensor_log_settle(void) {
    enum { AHEAD = 12 };
    if (tensor_log_is_empty())
        return;
    int saved_errno = errno;
    const struct note *end = tensors.next;
    bool has_room = tensor_table_reserve(&tensors.live, (size_t)(end - tensors.notes));
    for (const struct note *note = tensors.notes; tensors.live.slots && note < end; note++) {
        if (end - note > AHEAD)
            tensor_table_prefetch(&tensors.live, note[AHEAD].address);
        enter(note, has_room);
    }
    tensors.next = tensors.notes;
    errno = saved_errno;
}

COLD static bool make_room(void) {
    int saved_errno = errno;
    if (!tensors.notes && (tensors.notes = heap_alloc(LOG_LENGTH * sizeof *tensors.notes))) {
        tensors.next = tensors.notes;
        tensors.end = tensors.notes + LOG_LENGTH;
    }
    errno = saved_errno;
    tensor_log_settle();
    return tensors.notes;
}

/* NULL when memory has run out. */
static struct note *add_note(uintptr_t address, int64_t time_ns, int64_t bytes) {
    if (UNLIKELY(tensors.next == tensors.end) && !make_room())
        return NULL;
    struct note *note = tensors.next++;
    note->address = address;
    note->time_ns = time_ns;
    note->bytes = bytes;
    return note;
}

void tensor_log_made(const struct tensor *tensor, const struct stack *stack, enum standing standing,
                     int64_t time_ns) {
    ledger_lock_unsettled();
    struct note *note = add_note(tensor->address, time_ns, tensor->bytes);
    if (note) {
        note->reserved_bytes = tensor->reserved_bytes;
        note->source = (struct source){stack, tensor->pool, tensor->device, KIND_TENSOR, standing};
    }
    ledger_unlock();
}

void tensor_log_freed(uintptr_t address, int64_t time_ns) {
    ledger_lock_unsettled();
    add_note(address, time_ns, FREED);
    ledger_unlock();
}

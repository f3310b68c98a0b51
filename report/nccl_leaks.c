#include "report/nccl_leaks.h"

#include "report/kinds.h"

static bool is_nccls(const struct leak_row *row) {
    return same_text(row->holder, "NCCL");
}

static bool is_buffer(const struct leak_row *row) {
    return same_text(row->call, "ncclMemAlloc");
}

static bool is_communicator(const struct leak_row *row) {
    return is_nccls(row) && same_text(row->kind, kinds[KIND_HANDLE].name) && !is_buffer(row);
}

static bool is_device_memory(const struct leak_row *row) {
    const struct kind_facts *kind = kind_named(row->kind);
    return kind && kind->traits & ON_DEVICE;
}

static const struct leak_row *only_communicators(const struct report *report) {
    const struct leak_row *found = NULL;
    size_t places = 0;
    LIST_EACH (row, report->kept)
        places += is_communicator(row);
    LIST_EACH (row, report->leaks) {
        places += is_communicator(row);
        found = is_communicator(row) ? row : found;
    }
    return places == 1 && found && found->owner == OWNER_PROGRAM ? found : NULL;
}

void charge_communicators(struct arena *arena, struct report *report) {
    const struct leak_row *leaked = only_communicators(report);
    leak_list rows = {0};
    LIST_EACH (row, report->leaks) {
        bool is_kept = row->owner == OWNER_LIBRARY && (leaked || is_buffer(row));
        if (!is_nccls(row) || !is_device_memory(row) || !(is_kept || row->owner == OWNER_PROGRAM)) {
            *LIST_ADD(arena, rows) = *row;
            continue;
        }
        struct leak_row moved = *row;
        moved.owner = OWNER_PROGRAM;
        if (is_kept && leaked && !is_buffer(row)) {
            moved.at = leaked->at;
            moved.via = leaked->via;
            moved.call = leaked->call;
        }
        uintptr_t key[] = {(uintptr_t)moved.at.stack.items, (uintptr_t)moved.kind,
                           (uintptr_t)moved.device, moved.until};
        struct leak_row *sum = LIST_AT(arena, rows, key, sizeof key);
        moved.bytes += sum->bytes;
        moved.count += sum->count;
        *sum = moved;
    }
    report->leaks = rows;
}

#include "record/library_handles.h"

#include "base/hash.h"
#include "base/lock.h"

struct part {
    struct part *next;
    enum kind space;
    uintptr_t address;
};

struct library_handle {
    uintptr_t value;
    uint32_t number; /* stored in each block, to detect that its address was freed and reused */
    struct part *parts;
    UT_hash_handle hh;
};

static PER_PROCESS struct lock lock;
static PER_PROCESS struct library_handle *handles;
static PER_PROCESS atomic_uint handles_made;

struct library_handle *library_handle_begin(void) {
    struct library_handle *handle = heap_alloc(sizeof *handle);
    if (handle)
        handle->number = ++handles_made;
    return handle;
}

uint32_t library_handle_adopt(struct library_handle *handle, enum kind space, uintptr_t address) {
    struct part *part = heap_alloc(sizeof *part);
    if (!part)
        return 0;
    *part = (struct part){handle->parts, space, address};
    handle->parts = part;
    return handle->number;
}

static void set_status(const struct library_handle *handle, enum block_status status,
                       int64_t time_ns) {
    for (const struct part *part = handle->parts; part; part = part->next)
        ledger_set_status(part->space, part->address, handle->number, status, time_ns);
}

void library_handle_close(struct library_handle *handle, int64_t time_ns) {
    set_status(handle, STATUS_ORDINARY, time_ns);
    for (struct part *part = handle->parts, *next; part; part = next) {
        next = part->next;
        heap_free(part, sizeof *part);
    }
    heap_free(handle, sizeof *handle);
}

void library_handle_finish(struct library_handle *handle, uintptr_t value, int64_t time_ns) {
    if (!value) {
        library_handle_close(handle, time_ns);
        return;
    }
    handle->value = value;
    lock_take(&lock);
    HASH_ADD(hh, handles, value, sizeof value, handle);
    lock_release(&lock);
}

static struct library_handle *find(uintptr_t value) {
    struct library_handle *handle;
    HASH_FIND(hh, handles, &value, sizeof value, handle);
    return handle;
}

struct library_handle *library_handle_take(uintptr_t value) {
    lock_take(&lock);
    struct library_handle *handle = find(value);
    if (handle)
        HASH_DELETE(hh, handles, handle);
    lock_release(&lock);
    return handle;
}

bool library_handle_keep(uintptr_t value, int64_t time_ns) {
    lock_take(&lock);
    const struct library_handle *handle = find(value);
    if (handle)
        set_status(handle, STATUS_KEPT, time_ns);
    lock_release(&lock);
    return handle != NULL;
}

#include "contexts.h"

#include <stdio.h>

static struct handle *handles;
/* As with the real driver, the next stream gets its handle, even while its work goes on. */
static struct handle *last_destroyed_stream;

void *handle_create(enum handle_type type, size_t size, const void *owner) {
    struct handle *handle = NULL;
    if (type == HANDLE_STREAM) {
        handle = last_destroyed_stream;
        last_destroyed_stream = NULL;
    }
    handle = handle ? memset(handle, 0, size) : must_allocate(size);
    *handle = (struct handle){.self = handle, .type = type, .owner = owner};
    HASH_ADD_PTR(handles, self, handle);
    return handle;
}

bool handle_is(const void *handle, enum handle_type type) {
    struct handle *found;
    HASH_FIND_PTR(handles, &handle, found);
    /* The real driver reads freed memory. */
    if (found && found->type == HANDLE_ENDED_EVENT)
        fputs("simulated driver: an event of an ended context was used\n", stderr);
    return found && found->type == type;
}

void handle_destroy(void *self) {
    struct handle *handle = self;
    if (handle->finish)
        handle->finish(handle);
    overheads_release(handle);
    HASH_DEL(handles, handle); // NOLINT(clang-analyzer-core.NullDereference): it is in the table
    if (handle->type == HANDLE_STREAM && !last_destroyed_stream)
        last_destroyed_stream = handle;
    else
        free(handle);
}

void handles_destroy_owned_by(const void *owner) {
    /* Newest first: what a handle takes with it is newer, so already behind the loop. */
    struct handle *handle = handles ? ELMT_FROM_HH(handles->hh.tbl, handles->hh.tbl->tail) : NULL;
    for (struct handle *older; handle; handle = older) {
        older = handle->hh.prev;
        if (handle->owner != owner)
            continue;
        handle->owner = NULL;
        if (handle->type == HANDLE_EVENT)
            handle->type = HANDLE_ENDED_EVENT;
        else
            handle_destroy(handle);
    }
}

/* Memory shared between processes. The importer maps the exporter's file through /proc. */
#include "memory.h"

#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

union ticket {
    CUipcMemHandle handle;
    struct {
        int process, file;
    } at;
    uint64_t exporter;
};

CUresult cuIpcGetMemHandle(CUipcMemHandle *handle, CUdeviceptr address) {
    ENTER(NEED_CONTEXT);
    struct block *block = block_at(address);
    VALID(block && block->kind == BLOCK_DEVICE);
    union ticket ticket = {0};
    ticket.at.process = getpid();
    ticket.at.file = store_export(&block->store);
    REQUIRE(ticket.at.file >= 0, CUDA_ERROR_OPERATING_SYSTEM);
    ANSWER(handle, ticket.handle);
}

CUresult cuIpcOpenMemHandle(CUdeviceptr *address, CUipcMemHandle handle, unsigned flags) {
    ENTER(NEED_CONTEXT);
    union ticket ticket = {handle};
    VALID(address);
    REQUIRE(ticket.at.process != getpid(), CUDA_ERROR_INVALID_CONTEXT);
    struct block *block = blocks_first();
    while (block && (block->kind != BLOCK_IPC || block->exporter != ticket.exporter))
        block = block->next;
    if (!block) {
        char path[64];
        struct store store;
        snprintf(path, sizeof path, "/proc/%d/fd/%d", ticket.at.process, ticket.at.file);
        int file = open(path, O_RDWR | O_CLOEXEC);
        VALID(file >= 0);
        bool imported = store_import(&store, file);
        close(file);
        VALID(imported);
        block = block_create(BLOCK_IPC, store.size, context_current()->device, context_current());
        block->store = store;
        block->exporter = ticket.exporter;
    }
    block->opens++;
    ANSWER(address, block->address);
}

CUresult cuIpcCloseMemHandle(CUdeviceptr address) {
    ENTER(NEED_CONTEXT);
    struct block *block = block_starting_at(address);
    VALID(block && block->kind == BLOCK_IPC);
    if (--block->opens == 0)
        block_destroy(block);
    return CUDA_SUCCESS;
}

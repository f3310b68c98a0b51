/* cuGetProcAddress: answers with the exported symbol of the variant asked for. */
#define __CUDA_API_VERSION_INTERNAL
#include "../private_table.h"
#include "contexts.h"
#include "memory.h"
#include "settings.h"

#include <link.h>
#include <stdio.h>

/* A variant that is not listed is older than any version a caller asks for. */
static const struct {
    const char *symbol;
    int since;
} recent[] = {
    {"cuCtxCreate_v3", 11040},        {"cuCtxCreate_v4", 12050},
    {"cuCtxGetDevice_v2", 13000},     {"cuCtxSynchronize_v2", 13000},
    {"cuEventElapsedTime_v2", 12080}, {"cuGetProcAddress_v2", 12000},
    {"cuGraphAddNode_v2", 12030},     {"cuLogsRegisterCallback", 12090},
    {"cuMemAlloc_v3", 99000},         {"cuMemcpy3DBatchAsync_v2", 13000},
    {"cuMemcpyBatchAsync_v2", 13000}, {"cuLaunchHostFunc_v2", 13010},
    {"cuGraphAddNode_v3", 13040},
};

extern const char __ehdr_start[];

/* Reads this library's own table: dlsym could be somebody's hook. */
static void *own_export(const char *symbol) {
    const ElfW(Sym) *symbols = NULL;
    const ElfW(Word) *hash = NULL;
    const char *names = NULL;
    for (const ElfW(Dyn) *tag = _DYNAMIC; tag->d_tag != DT_NULL; tag++) {
        symbols = tag->d_tag == DT_SYMTAB ? (const ElfW(Sym) *)tag->d_un.d_ptr : symbols;
        hash = tag->d_tag == DT_HASH ? (const ElfW(Word) *)tag->d_un.d_ptr : hash;
        names = tag->d_tag == DT_STRTAB ? (const char *)tag->d_un.d_ptr : names;
    }
    for (size_t i = 0; symbols && hash && names && i < hash[1]; i++)
        if (symbols[i].st_shndx != SHN_UNDEF && strcmp(names + symbols[i].st_name, symbol) == 0)
            return (void *)((uintptr_t)__ehdr_start + symbols[i].st_value);
    return NULL;
}

static bool exists_in(const char *symbol, int version) {
    for (size_t i = 0; i < LENGTH(recent); i++)
        if (strcmp(recent[i].symbol, symbol) == 0)
            return version >= recent[i].since;
    return true;
}

static void *newest_variant(const char *name, int version, bool per_thread) {
    static const char *const suffixes[] = {"_v4", "_v3", "_v2", ""};
    static const char *const twins[] = {"_ptsz", "_ptds", ""};
    for (size_t i = 0; i < LENGTH(suffixes); i++) {
        char symbol[160];
        size_t length = (size_t)snprintf(symbol, sizeof symbol, "%.128s%s", name, suffixes[i]);
        if (!exists_in(symbol, version))
            continue;
        for (size_t j = per_thread ? 0 : LENGTH(twins) - 1; j < LENGTH(twins); j++) {
            snprintf(symbol + length, sizeof symbol - length, "%s", twins[j]);
            void *address = own_export(symbol);
            if (address)
                return address;
        }
    }
    return NULL;
}

CUresult cuGetProcAddress_v2(const char *name, void **address, int version, cuuint64_t flags,
                             CUdriverProcAddressQueryResult *result) {
    ENTER(NEED_NOTHING);
    VALID(name && address && version <= settings.driver_version);
    *address =
        newest_variant(name, version, flags == CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM);
    if (result)
        *result = *address ? CU_GET_PROC_ADDRESS_SUCCESS : CU_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND;
    return CUDA_SUCCESS;
}

CUresult cuGetProcAddress(const char *name, void **address, int version, cuuint64_t flags) {
    TRY(cuGetProcAddress_v2(name, address, version, flags, NULL));
    return *address ? CUDA_SUCCESS : CUDA_ERROR_NOT_FOUND;
}

static struct current_context describe_current(void) {
    struct CUctx_st *context = context_current();
    if (!context)
        return (struct current_context){0};
    return (struct current_context){context, context->device, context_is_primary(context),
                                    context->alive};
}

static CUresult define_variable(CUdeviceptr *address, size_t bytes) {
    ENTER(NEED_CONTEXT);
    ANSWER(address, block_create(BLOCK_VARIABLE, bytes, context_current()->device, NULL)->address);
}

static struct device_use describe_use(int device) {
    size_t used = settings.device_bytes - device_free_bytes(device);
    size_t others = devices[device].others_bytes;
    return (struct device_use){used - others - devices[device].managed_bytes, others};
}

CUresult cuGetExportTable(const void **table, const CUuuid *id) {
    static const struct private_table private_table = {driver_log, describe_current,
                                                       define_variable, describe_use};
    ENTER(NEED_NOTHING);
    VALID(id);
    ANSWER(table, &private_table);
}

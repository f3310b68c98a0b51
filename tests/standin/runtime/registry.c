/* The kernels and variables that nvcc's start-up code registers. Each is loaded at first use. */
#include "entry.h"

#include "../compiler_api.h"

#include <pthread.h>
#include <uthash.h>

struct binary {
    const void *image;
    CUlibrary library;
    struct registered *newest;
};

struct registered {
    const void *host_address;
    struct binary *binary;
    struct registered *older;
    const char *name;
    CUkernel kernel;
    CUdeviceptr address;
    size_t size; /* 0 for a kernel */
    UT_hash_handle hh;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct registered *registry;

static void *copy_of(const void *original, size_t size) {
    void *copy = malloc(size);
    if (!copy)
        abort();
    return memcpy(copy, original, size);
}

static void add(void **binary, const void *host_address, const char *name, size_t size) {
    struct registered *item = copy_of(&(struct registered){.host_address = host_address,
                                                           .binary = (struct binary *)binary,
                                                           .name = name,
                                                           .size = size},
                                      sizeof *item);
    pthread_mutex_lock(&lock);
    item->older = item->binary->newest;
    item->binary->newest = item;
    HASH_ADD_PTR(registry, host_address, item);
    pthread_mutex_unlock(&lock);
}

void **__cudaRegisterFatBinary(void *image) {
    return copy_of(&(struct binary){.image = image}, sizeof(struct binary));
}

void __cudaRegisterFatBinaryEnd(void **binary) {}

void __cudaUnregisterFatBinary(void **handle) {
    struct binary *binary = (struct binary *)handle;
    pthread_mutex_lock(&lock);
    for (struct registered *item = binary->newest, *older; item; item = older) {
        older = item->older;
        HASH_DEL(registry, item); // NOLINT(clang-analyzer-*): it misreads uthash
        free(item);
    }
    pthread_mutex_unlock(&lock);
    if (binary->library && entry_begin(NEED_DRIVER) == cudaSuccess)
        driver.cuLibraryUnload(binary->library);
    free(binary);
}

void __cudaRegisterFunction(void **binary, const char *host_function, char *device_function,
                            const char *name, int thread_limit, uint3 *thread, uint3 *block,
                            dim3 *block_size, dim3 *grid_size, int *warp_size) {
    add(binary, host_function, name, 0);
}

void __cudaRegisterVar(void **binary, char *host_variable, char *device_address, const char *name,
                       int external, size_t size, int constant, int global) {
    add(binary, host_variable, name, size);
}

static int load(struct registered *item) {
    struct binary *binary = item->binary;
    if (!binary->library)
        TRY(driver.cuLibraryLoadData(&binary->library, binary->image, NULL, NULL, 0, NULL, NULL,
                                     0));
    return item->size ? private_table->define_variable(&item->address, item->size)
                      : driver.cuLibraryGetKernel(&item->kernel, binary->library, item->name);
}

static int find_loaded(const void *host_address, struct registered **found) {
    pthread_mutex_lock(&lock);
    HASH_FIND_PTR(registry, &host_address, *found);
    int status = *found && !(*found)->kernel && !(*found)->address ? load(*found) : cudaSuccess;
    pthread_mutex_unlock(&lock);
    return status;
}

int kernel_of(const void *host_function, CUfunction *kernel) {
    struct registered *item;
    REQUIRE(host_function, cudaErrorInvalidDeviceFunction);
    TRY(find_loaded(host_function, &item));
    ANSWER(kernel, item ? (CUfunction)item->kernel : (CUfunction)host_function);
}

int variable_of(const void *symbol, CUdeviceptr *address, size_t *size) {
    struct registered *item;
    TRY(find_loaded(symbol, &item));
    REQUIRE(item && item->size, cudaErrorInvalidSymbol);
    *size = item->size;
    ANSWER(address, item->address);
}

cudaError_t cudaGetSymbolAddress(void **address, const void *symbol) {
    ENTER(NEED_CONTEXT);
    size_t size;
    return entry_end(variable_of(symbol, (CUdeviceptr *)address, &size));
}

cudaError_t cudaGetSymbolSize(size_t *size, const void *symbol) {
    ENTER(NEED_CONTEXT);
    CUdeviceptr address;
    VALID(size);
    return entry_end(variable_of(symbol, &address, size));
}

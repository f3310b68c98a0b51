/* Asks the driver only what needs no context, so a busy GPU loses no memory to this command. */
#include "commands/commands.h"
#include "terminal/terminal.h"

#include <cuda.h>
#include <dlfcn.h>
#include <stdlib.h>

enum { NO_GPU = 1 };

static void *driver;

/* An older driver may lack a function. cuda.h turns `name` into its newest version's. */
#define SYMBOL_OF(name) #name
#define DRIVER(name, ...)                                                     \
    (dlsym(driver, SYMBOL_OF(name))                                           \
         ? ((__typeof__(&(name)))dlsym(driver, SYMBOL_OF(name)))(__VA_ARGS__) \
         : CUDA_ERROR_NOT_FOUND)

static const char *visibility(struct arena *arena) {
    const char *visible = getenv("CUDA_VISIBLE_DEVICES");
    return visible ? arena_printf(arena, " with CUDA_VISIBLE_DEVICES='%s'",
                                  printable(arena, visible, 200))
                   : "";
}

static const char *why_none(struct arena *arena, CUresult status) {
    const char *name = NULL, *description = NULL;
    if (status == CUDA_SUCCESS || status == CUDA_ERROR_NO_DEVICE)
        return arena_printf(arena, "the driver is installed, but finds no device%s",
                            visibility(arena));
    if (status == CUDA_ERROR_STUB_LIBRARY)
        return "libcuda.so.1 is the toolkit's stub, not a driver: take its stubs folder out of "
               "LD_LIBRARY_PATH";
    if (status == CUDA_ERROR_SYSTEM_DRIVER_MISMATCH)
        return "libcuda.so.1 and the kernel's NVIDIA module are of different versions, as after an "
               "upgrade without a reboot";
    (void)DRIVER(cuGetErrorName, status, &name);
    (void)DRIVER(cuGetErrorString, status, &description);
    return arena_printf(arena, "the driver did not start%s: %s (%d)%s%s", visibility(arena),
                        name ? name : "error", (int)status, description ? ", " : "",
                        description ? description : "");
}

/* Zero if the driver does not know it. */
static int64_t attribute(CUdevice device, CUdevice_attribute which) {
    int value = 0;
    return DRIVER(cuDeviceGetAttribute, &value, which, device) == CUDA_SUCCESS ? value : 0;
}
#define ATTRIBUTE(name) attribute(device, CU_DEVICE_ATTRIBUTE_##name)

static void add_line(struct text *out, const char *label, const char *value) {
    text_printf(out, "\n  %-20s%s", label, value);
}

static void add_identity(struct text *out, CUdevice device, int index) {
    char name[256] = "", bus[32] = "";
    CUuuid uuid;
    (void)DRIVER(cuDeviceGetName, name, sizeof name - 1, device);
    text_printf(out, "\nDevice %d: %s", index, printable(out->arena, name, sizeof name));
    if (DRIVER(cuDeviceGetUuid, &uuid, device) == CUDA_SUCCESS)
        add_line(out, "UUID", format_uuid(uuid.bytes, name).text);
    if (DRIVER(cuDeviceGetPCIBusId, bus, sizeof bus - 1, device) == CUDA_SUCCESS)
        add_line(out, "PCI address", printable(out->arena, bus, sizeof bus));
}

static void add_memory(struct text *out, CUdevice device) {
    enum { TRANSFERS_PER_CYCLE = 2 };
    size_t bytes;
    int64_t bus_bits = ATTRIBUTE(GLOBAL_MEMORY_BUS_WIDTH);
    int64_t rate = TRANSFERS_PER_CYCLE * ATTRIBUTE(MEMORY_CLOCK_RATE) * 1000 * (bus_bits / 8);
    bool known = DRIVER(cuDeviceTotalMem, &bytes, device) == CUDA_SUCCESS;
    add_line(out, "memory", known ? format_bytes((int64_t)bytes).text : "unknown");
    if (rate > 0)
        text_printf(out, ", %s in theory on a %lld-bit bus", format_rate(rate).text,
                    (long long)bus_bits);
    text_printf(out, ", ECC %s", ATTRIBUTE(ECC_ENABLED) ? "on" : "off");
    add_line(out, "L2 cache", format_bytes(ATTRIBUTE(L2_CACHE_SIZE)).text);
    add_line(out, "shared memory", "");
    text_printf(out, "%s a block (%s on request), %s a multiprocessor",
                format_bytes(ATTRIBUTE(MAX_SHARED_MEMORY_PER_BLOCK)).text,
                format_bytes(ATTRIBUTE(MAX_SHARED_MEMORY_PER_BLOCK_OPTIN)).text,
                format_bytes(ATTRIBUTE(MAX_SHARED_MEMORY_PER_MULTIPROCESSOR)).text);
}

static void add_computing(struct text *out, CUdevice device) {
    static const char *const modes[] = {[CU_COMPUTEMODE_DEFAULT] = "shared",
                                        [CU_COMPUTEMODE_PROHIBITED] = "prohibited",
                                        [CU_COMPUTEMODE_EXCLUSIVE_PROCESS] = "one process only"};
    uint64_t mode = (uint64_t)ATTRIBUTE(COMPUTE_MODE);
    add_line(out, "compute capability", "");
    text_printf(out, "%d.%d", (int)ATTRIBUTE(COMPUTE_CAPABILITY_MAJOR),
                (int)ATTRIBUTE(COMPUTE_CAPABILITY_MINOR));
    add_line(out, "multiprocessors", "");
    text_printf(out, "%d, at up to %s MHz", (int)ATTRIBUTE(MULTIPROCESSOR_COUNT),
                format_count(ATTRIBUTE(CLOCK_RATE) / 1000).text);
    add_line(out, "threads", "");
    text_printf(out, "%d a warp, %s a block, %s a multiprocessor", (int)ATTRIBUTE(WARP_SIZE),
                format_count(ATTRIBUTE(MAX_THREADS_PER_BLOCK)).text,
                format_count(ATTRIBUTE(MAX_THREADS_PER_MULTIPROCESSOR)).text);
    add_line(out, "copy engines", format_count(ATTRIBUTE(ASYNC_ENGINE_COUNT)).text);
    add_line(out, "compute mode", mode < LENGTH(modes) && modes[mode] ? modes[mode] : "unknown");
}

static void add_features(struct text *out, CUdevice device) {
    static const struct {
        CUdevice_attribute attribute;
        const char *name;
    } features[] = {
        {CU_DEVICE_ATTRIBUTE_MANAGED_MEMORY, "managed memory"},
        {CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED, "memory pools"},
        {CU_DEVICE_ATTRIBUTE_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED, "virtual memory"},
        {CU_DEVICE_ATTRIBUTE_COOPERATIVE_LAUNCH, "cooperative launch"},
    };
    struct text supported = {.arena = out->arena};
    for (size_t i = 0; i < LENGTH(features); i++)
        if (attribute(device, features[i].attribute))
            text_add_item(&supported, features[i].name);
    if (supported.length)
        add_line(out, "supports", supported.data);
}

static void add_peers(struct text *out, CUdevice device, int count) {
    struct text peers = {.arena = out->arena};
    for (int index = 0; index < count; index++) {
        CUdevice peer;
        int can = 0;
        if (DRIVER(cuDeviceGet, &peer, index) == CUDA_SUCCESS && peer != device &&
            DRIVER(cuDeviceCanAccessPeer, &can, device, peer) == CUDA_SUCCESS && can)
            text_add_item(&peers, format_count(index).text);
    }
    add_line(out, "peer access to", peers.length ? peers.data : "none");
}

static void add_device(struct text *out, int index, int count) {
    CUdevice device;
    CUresult status = DRIVER(cuDeviceGet, &device, index);
    if (status != CUDA_SUCCESS) {
        text_printf(out, "\nDevice %d: the driver answers with error %d\n", index, (int)status);
        return;
    }
    add_identity(out, device, index);
    add_computing(out, device);
    add_memory(out, device);
    add_features(out, device);
    if (count > 1)
        add_peers(out, device, count);
    text_add(out, "\n");
}

static int perform(struct arena *arena, struct arguments *arguments) {
    struct text out = {.arena = arena};
    int count = 0, version = 0;
    next_flag(arguments);
    if (arguments->count)
        fail_usage(arguments, "unexpected '%s'", arguments->words[0]);
    driver = dlopen("libcuda.so.1", RTLD_NOW);
    if (!driver) {
        say("no GPU: NVIDIA's driver is not installed, or this container was started without it "
            "(%s)",
            dlerror());
        return NO_GPU;
    }
    CUresult status = DRIVER(cuInit, 0);
    status = status == CUDA_SUCCESS ? DRIVER(cuDeviceGetCount, &count) : status;
    if (status != CUDA_SUCCESS || count <= 0) {
        say("no GPU: %s", why_none(arena, status));
        return NO_GPU;
    }
    text_printf(&out, "%d GPU%s%s", count, plural(count), visibility(arena));
    if (DRIVER(cuDriverGetVersion, &version) == CUDA_SUCCESS)
        text_printf(&out, "; the driver supports CUDA %d.%d", version / 1000, version % 1000 / 10);
    text_add(&out, "\n");
    for (int index = 0; index < count; index++)
        add_device(&out, index, count);
    deliver_text(NULL, &out);
    return 0;
}

const struct command devices_command = {
    .name = "devices",
    .summary = "List each GPU's properties, or say why there is none.",
    .usage = "",
    .description = "Lists the GPUs that a program started from here would see, in its order.\n"
                   "If there is none, says why and exits with 1.",
    .perform = perform,
};

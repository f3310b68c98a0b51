/* The route through four of PyTorch's own functions, which its libraries call by name. They are
 * no public interface, so each is forwarded unchanged, and what it says is checked. */
#include "base/lock.h"
#include "call/pool_events.h"
#include "record/announced.h"
#include "routes/routes.h"
#include "support/keep_errno.h"

#include <unwind.h>

#define MEMORY_USAGE "_ZN3c1027reportMemoryUsageToProfilerEPvlmmNS_6DeviceE"
#define OUT_OF_MEMORY "_ZN3c1027reportOutOfMemoryToProfilerElmmNS_6DeviceE"
#define NEXT_NUMBER "_ZN2at15sequence_number17get_and_incrementEv"
#define THREAD_NUMBER "_ZN2at14RecordFunction15currentThreadIdEv"
#define EVALUATE                                                                                 \
    "_ZN5torch8autograd6Engine17evaluate_functionERSt10shared_ptrINS0_9GraphTaskEEPNS0_4NodeERN" \
    "S0_11InputBufferERKS2_INS0_10ReadyQueueEE"

/* `device` is a c10::Device in its register: a byte for the type, and one for the index. */
EXPORTED void on_memory_usage(void *address, int64_t bytes, size_t allocated, size_t reserved,
                              uint64_t device) __asm__(MEMORY_USAGE);
EXPORTED void on_out_of_memory(int64_t bytes, size_t allocated, size_t reserved,
                               uint64_t device) __asm__(OUT_OF_MEMORY);
EXPORTED uint64_t on_next_number(void) __asm__(NEXT_NUMBER);
EXPORTED void on_evaluate(void *engine, void *task, const uint64_t *node, void *inputs,
                          void *queue) __asm__(EVALUATE);

/* A process may hold two copies of PyTorch, so the real function depends on the calling module. */
DETAIL_TABLE(bindings, "modules that call PyTorch");

struct binding {
    struct binding_key {
        const struct real *real;
        uintptr_t start, size;
    } key;
    _Atomic(const void *) target;
    atomic_uint generation;
};

/* A function's most recent binding. `check` is the sum of the other words and modules_changes, so
 * a reader that races a writer sees a miss. */
struct real {
    _Alignas(64) const char *symbol;
    atomic_uintptr_t start, size, target, check;
};

COLD static const void *bind_caller(struct real *real, uintptr_t caller) {
    KEEP_ERRNO;
    unsigned changes = modules_changes, generation = modules_generation();
    const struct module *module = locks_held ? NULL : module_at(caller);
    struct binding *binding = NULL;
    if (module && generation) {
        struct binding_key key = {real, module->start, module->end - module->start};
        binding = intern(&bindings, &key, sizeof key, sizeof *binding);
    }
    const void *target = binding && binding->generation == generation
                             ? binding->target
                             : export_find(real->symbol, caller);
    if (binding) {
        binding->target = target;
        binding->generation = generation;
        STORE(real->start, binding->key.start);
        STORE(real->size, binding->key.size);
        STORE(real->target, (uintptr_t)target);
        STORE(real->check, binding->key.start + binding->key.size + (uintptr_t)target + changes);
    }
    return target;
}

static const void *target_of(struct real *real, const struct arch_return_point *caller) {
    uintptr_t start = LOAD(real->start), size = LOAD(real->size), target = LOAD(real->target);
    if (UNLIKELY(caller->address - start >= size ||
                 LOAD(real->check) != start + size + target + LOAD(modules_changes)))
        return bind_caller(real, caller->address);
    return (const void *)target;
}

enum { CUDA_TYPE = 1, HOPELESS = 64 };

static int cuda_index(uint64_t device) {
    return (uint8_t)device == CUDA_TYPE ? (int8_t)(device >> 8) : NO_DEVICE;
}

/* PyTorch passes its own total, which must be the sum of all that it has announced. It holds
 * the lock of that device's cache meanwhile. */
static bool is_worth_hearing(int index, int64_t bytes, size_t allocated) {
    static HOT_STATE atomic_int_least64_t sums[MOST_ORDERED_DEVICES];
    int in_a_row = LOAD(announced.disagreements);
    if (UNLIKELY(in_a_row >= HOPELESS))
        return false;
    int64_t sum = LOAD(sums[index]) + bytes;
    STORE(sums[index], sum);
    bool agrees = sum == (int64_t)allocated;
    if (UNLIKELY(!agrees || in_a_row))
        STORE(announced.disagreements, agrees ? 0 : in_a_row + 1);
    return true;
}

HOT void on_memory_usage(void *address, int64_t bytes, size_t allocated, size_t reserved,
                         uint64_t device) {
    static struct real real = {.symbol = MEMORY_USAGE};
    const struct arch_return_point *caller = ARCH_OWN_RETURN_POINT;
    __typeof__(on_memory_usage) *target = target_of(&real, caller);
    int index = cuda_index(device);
    if (LIKELY(index >= 0 && !locks_held && is_worth_hearing(index, bytes, allocated))) {
        struct tensor tensor = {
            PYTORCH_POOL, index, (uintptr_t)address, bytes, (int64_t)reserved, .is_ordered = true};
        if (bytes < 0)
            event_tensor_freed(&tensor);
        else
            event_tensor_made(&tensor, caller);
    }
    if (LIKELY(target))
        target(address, bytes, allocated, reserved, device);
}

void on_out_of_memory(int64_t bytes, size_t allocated, size_t reserved, uint64_t device) {
    static struct real real = {.symbol = OUT_OF_MEMORY};
    const struct arch_return_point *caller = ARCH_OWN_RETURN_POINT;
    __typeof__(on_out_of_memory) *target = target_of(&real, caller);
    int index = cuda_index(device);
    if (index >= 0 && !locks_held && tensors_are_believed()) {
        KEEP_ERRNO;
        event_pool_ran_out(&(struct tensor){intern_text(PYTORCH_POOL), index, 0, bytes,
                                            .reserved_bytes = (int64_t)reserved},
                           caller);
    }
    if (LIKELY(target))
        target(bytes, allocated, reserved, device);
}

/* Reading the thread's number here is harmless, since the node's constructor reads it next. */
HOT uint64_t on_next_number(void) {
    static struct real real = {.symbol = NEXT_NUMBER}, of_thread = {.symbol = THREAD_NUMBER};
    const struct arch_return_point *caller = ARCH_OWN_RETURN_POINT;
    __typeof__(on_next_number) *target = target_of(&real, caller);
    __typeof__(on_next_number) *thread = pools_are_heard() ? target_of(&of_thread, caller) : NULL;
    uint64_t number = LIKELY(target) ? target() : 0;
    if (LIKELY(thread))
        event_node_made((struct node_name){thread(), number}, caller);
    return number;
}

/* A node starts with its table of methods, and then either a weak pointer to itself or one word of
 * reference counts. Any other layout gives a name that no node has. */
static struct node_name name_of(const uint64_t *node) {
    enum { FROM_NUMBER_TO_THREAD = 3 };
    const uint64_t *number = node + (node[1] == (uintptr_t)node ? 3 : 2);
    return (struct node_name){number[FROM_NUMBER_TO_THREAD], *number};
}

/* The personality routine of on_evaluate(). PyTorch catches a node's exception above that frame. */
__attribute__((used)) _Unwind_Reason_Code node_unwound(int version, _Unwind_Action actions);
_Unwind_Reason_Code node_unwound(int version, _Unwind_Action actions) {
    (void)version;
    if (actions & _UA_CLEANUP_PHASE)
        event_node_unwound();
    return _URC_CONTINUE_UNWIND;
}

HOT void on_evaluate(void *engine, void *task, const uint64_t *node, void *inputs, void *queue) {
    static const uint64_t accumulates_gradient = UINT64_MAX;
    static struct real real = {.symbol = EVALUATE};
    __typeof__(on_evaluate) *target = target_of(&real, ARCH_OWN_RETURN_POINT);
    if (UNLIKELY(!target))
        return;
    struct node_run run;
    struct node_name name = name_of(node);
    bool is_followed = event_node_starts(&run, name.number == accumulates_gradient ? NULL : &name);
    __asm__ volatile(".cfi_personality 0x1b, node_unwound"); /* a 32-bit distance */
    target(engine, task, node, inputs, queue);
    if (LIKELY(is_followed))
        event_node_ended(&run);
}

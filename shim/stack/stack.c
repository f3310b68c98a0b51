#include "stack/stack.h"

#include "base/hash.h"
#include "base/intern.h"
#include "stack/modules.h"
#include "stack/python.h"

#include <unwind.h>

INTERN_TABLE(stacks, "stacks", 8 * MIB);
DETAIL_TABLE(expendable_stacks, "stacks of launches, copies and waits", 8 * MIB);

/* Decoding DWARF costs a microsecond a frame, so each return address is decoded once. `check`
 * is the other words and the key XORed together: a reader that races a writer sees a miss. */
enum { STEP_CACHE_SIZE = 1 << 13 };
static struct cached_step {
    atomic_uint_least64_t rule, place, check;
} step_cache[STEP_CACHE_SIZE];

struct step {
    union {
        struct arch_unwind_rule rule;
        uint64_t rule_bits;
    };
    code_place place;
};

static code_place place_of(uintptr_t return_address) {
    const struct module *module = module_at(return_address - 1);
    return module ? place_in(module->id, return_address - module->base)
                  : place_offset(return_address);
}

static struct step step_at(uintptr_t return_address, unsigned generation) {
    uint64_t key = hash_mix((uint64_t)generation << PLACE_OFFSET_BITS, return_address);
    struct cached_step *cached = &step_cache[key % STEP_CACHE_SIZE];
    struct step step = {.rule_bits = LOAD(cached->rule), .place = LOAD(cached->place)};
    if (UNLIKELY((LOAD(cached->check) ^ step.rule_bits ^ step.place) != key)) {
        step =
            (struct step){.rule = arch_rule_for(return_address), .place = place_of(return_address)};
        /* Generated code can change without a dlclose. */
        if (generation && place_module(step.place)) {
            STORE(cached->rule, step.rule_bits);
            STORE(cached->place, step.place);
            STORE(cached->check, key ^ step.rule_bits ^ step.place);
        }
    }
    return step;
}

struct slow_walk {
    const struct stack_request *request;
    struct stack *stack;
};

static _Unwind_Reason_Code add_slow_frame(struct _Unwind_Context *context, void *data) {
    struct slow_walk *walk = data;
    struct stack *stack = walk->stack;
    int interrupted;
    uintptr_t address = _Unwind_GetIPInfo(context, &interrupted);
    if (address && (stack->native_count > 0 || address == walk->request->caller->address))
        stack->frames[stack->native_count++] = place_of(address + (interrupted != 0));
    return stack->native_count < walk->request->most_frames ? _URC_NO_REASON : _URC_END_OF_STACK;
}

static void walk(const struct stack_request *request, struct stack *stack) {
    struct arch_registers at = arch_caller(request->caller);
    unsigned generation = modules_generation(), count = 0;
    while (at.pc) {
        struct step step = step_at(at.pc, generation);
        stack->frames[count++] = step.place;
        if (count == request->most_frames || step.rule.kind == ARCH_RULE_LAST)
            break;
        if (UNLIKELY(step.rule.kind == ARCH_RULE_COMPLEX)) { /* a signal frame, say */
            _Unwind_Backtrace(add_slow_frame, &(struct slow_walk){request, stack});
            break;
        }
        if (!arch_step(&at, step.rule, request->stack_end))
            break;
    }
    if (stack->native_count == 0)
        stack->native_count = (uint16_t)count;
}

const struct stack *stack_capture(const struct stack_request *request) {
    uint64_t storage[1 + MOST_NATIVE_FRAMES + MOST_PYTHON_FRAMES];
    struct stack *stack = (struct stack *)storage;
    *stack = (struct stack){.from_lookup = request->from_lookup};
    walk(request, stack);
    if (request->with_python)
        stack->python_count =
            (uint16_t)python_walk(stack->frames + stack->native_count, MOST_PYTHON_FRAMES);
    size_t size =
        sizeof *stack + (size_t)(stack->native_count + stack->python_count) * sizeof *stack->frames;
    return intern(request->expendable ? &expendable_stacks : &stacks, stack, size, size);
}

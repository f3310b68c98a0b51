#include "stack/stack.h"

#include "base/hash.h"
#include "stack/memo.h"
#include "stack/modules.h"
#include "stack/python.h"
#include "support/intern.h"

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

__attribute__((noinline)) static struct step decode_step(uintptr_t return_address,
                                                         struct cached_step *cached, uint64_t key,
                                                         unsigned generation) {
    struct step step = {.rule = arch_rule_for(return_address), .place = place_of(return_address)};
    /* Generated code can change without a dlclose. */
    if (generation && place_module(step.place)) {
        STORE(cached->rule, step.rule_bits);
        STORE(cached->place, step.place);
        STORE(cached->check, key ^ step.rule_bits ^ step.place);
    }
    return step;
}

ALWAYS_INLINE struct step step_at(uintptr_t return_address, unsigned generation) {
    uint64_t key = hash_mix((uint64_t)generation << PLACE_OFFSET_BITS, return_address);
    struct cached_step *cached = &step_cache[key % STEP_CACHE_SIZE];
    struct step step = {.rule_bits = LOAD(cached->rule), .place = LOAD(cached->place)};
    if (UNLIKELY((LOAD(cached->check) ^ step.rule_bits ^ step.place) != key))
        return decode_step(return_address, cached, key, generation);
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

/* Returns whether the memo holds all that the walk depended on. */
static bool walk(const struct stack_request *request, unsigned generation, struct stack *stack,
                 struct memo *memo) {
    struct arch_registers at = arch_caller(request->caller);
    const unsigned most_frames = request->most_frames;
    const uintptr_t stack_end = request->stack_end;
    unsigned count = 0;
    bool repeatable = generation != 0;
    for (;;) {
        memo_note(memo, at.pc_slot, at.pc);
        if (!at.pc)
            break;
        struct step step = step_at(at.pc, generation);
        stack->frames[count++] = step.place;
        repeatable &= place_module(step.place) != 0;
        if (count == most_frames || step.rule.kind == ARCH_RULE_LAST)
            break;
        if (UNLIKELY(step.rule.kind == ARCH_RULE_COMPLEX)) { /* a signal frame, say */
            _Unwind_Backtrace(add_slow_frame, &(struct slow_walk){request, stack});
            repeatable = false;
            break;
        }
        if (step.rule.from_frame_pointer)
            memo_note(memo, at.frame_pointer_slot, at.frame_pointer);
        if (!arch_step(&at, step.rule, stack_end))
            break;
    }
    if (stack->native_count == 0)
        stack->native_count = (uint16_t)count;
    return repeatable && memo->word_count <= MOST_MEMO_WORDS;
}

static bool is_called_by_program(const struct stack_request *request, unsigned generation) {
    const struct module *module =
        module_by_id(place_module(step_at(request->caller->address, generation).place));
    return module && module->provenance.origin == ORIGIN_PROGRAM;
}

/* `same_natives` is a stack known to have the right native frames, or NULL. */
__attribute__((noinline)) static const struct stack *
capture_anew(const struct stack_request *request, unsigned generation, struct memo *memo,
             const struct stack *same_natives) {
    uint64_t storage[1 + MOST_NATIVE_FRAMES + MOST_PYTHON_FRAMES];
    struct stack *stack = (struct stack *)storage;
    bool repeatable = true;
    *stack = (struct stack){.from_lookup = request->from_lookup};
    if (same_natives) {
        stack->native_count = same_natives->native_count;
        memcpy(stack->frames, same_natives->frames, stack->native_count * sizeof *stack->frames);
    } else {
        memo->stack = NULL;
        memo->word_count = 0;
        repeatable = walk(request, generation, stack, memo);
    }
    if (request->with_python)
        stack->python_count =
            (uint16_t)python_walk(stack->frames + stack->native_count, MOST_PYTHON_FRAMES);
    size_t size =
        sizeof *stack + (size_t)(stack->native_count + stack->python_count) * sizeof *stack->frames;
    const struct stack *kept =
        intern(request->expendable ? &expendable_stacks : &stacks, stack, size, size);
    memo->stack = repeatable ? kept : NULL;
    return kept;
}

__attribute__((noinline)) static const struct stack *
capture_without_memo(const struct stack_request *request, unsigned generation) {
    struct memo unused;
    return capture_anew(request, generation, &unused, NULL);
}

const struct stack *stack_capture(const struct stack_request *request) {
    unsigned generation = modules_generation();
    if (request->only_from_program && !is_called_by_program(request, generation))
        return NULL;
    if (UNLIKELY(!request->memos))
        return capture_without_memo(request, generation);
    uint64_t conditions = (uint64_t)generation << 32 | request->most_frames << 8 |
                          request->from_lookup << 2 | request->with_python << 1 |
                          request->expendable;
    uint64_t hash =
        hash_mix(hash_mix(conditions, (uintptr_t)request->caller), request->caller->address);
    struct memo *memo = &request->memos->memos[hash % MEMO_COUNT];
    bool holds = memo->stack && memo->caller == request->caller && memo->conditions == conditions &&
                 memo_holds(memo);
    if (holds && !(request->with_python && modules_python))
        return memo->stack;
    memo->caller = request->caller;
    memo->conditions = conditions;
    return capture_anew(request, generation, memo, holds ? memo->stack : NULL);
}

#include "stack/stack.h"

#include "base/hash.h"
#include "stack/memo.h"
#include "stack/python.h"
#include "support/intern.h"

#include <errno.h>
#include <pthread.h>
#include <sys/param.h>
#include <unwind.h>

SITE_TABLE(stacks, "stacks", 8 * MIB);
SITE_TABLE(expendable_stacks, "stacks of tensors, launches, copies and waits", 8 * MIB);
DETAIL_TABLE(stacks_of_work, "native stacks of launches", 8 * MIB);
DETAIL_TABLE(sampled_stacks, "stacks at which the GPU idled", 8 * MIB);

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
    return module ? (code_place)module->id << PLACE_OFFSET_BITS | (return_address - module->base)
                  : place_offset(return_address);
}

APART static struct step decode_step(uintptr_t return_address, struct cached_step *cached,
                                     uint64_t key, unsigned generation) {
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
    uintptr_t first_address;
    unsigned most_frames;
    struct stack *stack;
};

static _Unwind_Reason_Code add_slow_frame(struct _Unwind_Context *context, void *data) {
    struct slow_walk *walk = data;
    struct stack *stack = walk->stack;
    int interrupted;
    uintptr_t address = _Unwind_GetIPInfo(context, &interrupted);
    if (address && (stack->native_count > 0 || address == walk->first_address))
        stack->frames[stack->native_count++] = place_of(address + (interrupted != 0));
    return stack->native_count < walk->most_frames ? _URC_NO_REASON : _URC_END_OF_STACK;
}

/* Returns whether the shape holds all that the walk depended on. */
static bool walk(const struct arch_return_point *caller, unsigned most_frames, uintptr_t stack_end,
                 unsigned generation, struct stack *stack, struct shape *shape) {
    struct arch_registers at = arch_caller(caller);
    unsigned count = 0;
    bool repeatable = generation != 0;
    for (;;) {
        shape_note(shape, at.pc_slot);
        if (!at.pc)
            break;
        struct step step = step_at(at.pc, generation);
        stack->frames[count++] = step.place;
        repeatable &= place_module(step.place) != 0;
        if (count == most_frames || step.rule.kind == ARCH_RULE_LAST)
            break;
        if (UNLIKELY(step.rule.kind == ARCH_RULE_COMPLEX)) { /* a signal frame, say */
            _Unwind_Backtrace(add_slow_frame,
                              &(struct slow_walk){caller->address, most_frames, stack});
            repeatable = false;
            break;
        }
        if (step.rule.from_frame_pointer)
            shape_note(shape, at.frame_pointer_slot);
        if (!arch_step(&at, step.rule, stack_end))
            break;
    }
    if (stack->native_count == 0)
        stack->native_count = (uint16_t)count;
    return repeatable && shape->word_count <= MOST_SHAPE_WORDS &&
           at.sp - (uintptr_t)caller <= UINT32_MAX;
}

void walker_find_stack(struct walker *walker) {
    pthread_attr_t attributes;
    void *start = NULL;
    size_t size = 0;
    if (pthread_getattr_np(pthread_self(), &attributes) == 0) {
        pthread_attr_getstack(&attributes, &start, &size);
        pthread_attr_destroy(&attributes);
    }
    walker->stack_start = (uintptr_t)start;
    walker->stack_end = (uintptr_t)start + size;
}

static bool is_foreign(struct walker *walker, uintptr_t return_address, unsigned changes,
                       unsigned generation) {
    const struct module *module =
        module_by_id(place_module(step_at(return_address, generation).place));
    if (module && module->provenance.origin == ORIGIN_PROGRAM)
        return false;
    if (module && generation) {
        walker->foreign_start = module->start;
        walker->foreign_size = module->end - module->start;
        walker->modules_changes = changes;
    }
    return true;
}

typedef uint64_t stack_storage[1 + MOST_NATIVE_FRAMES + MOST_PYTHON_FRAMES];

static size_t size_of(const struct stack *stack) {
    return sizeof *stack +
           (size_t)(stack->native_count + stack->python_count) * sizeof *stack->frames;
}

/* `stack` has its native frames, and room for more. */
static const struct stack *complete(struct stack *stack, unsigned wishes) {
    if (wishes & STACK_WITH_PYTHON)
        stack->python_count =
            (uint16_t)python_walk(stack->frames + stack->native_count, MOST_PYTHON_FRAMES);
    size_t size = size_of(stack);
    const struct intern_table *table = wishes & STACK_EXPENDABLE ? &expendable_stacks : &stacks;
    return intern(wishes & STACK_OF_WORK ? &stacks_of_work : table, stack, size, size);
}

/* A fingerprint says nothing of Python's frames. */
static bool needs_python(unsigned wishes) {
    return wishes & STACK_WITH_PYTHON && modules_python;
}

enum { PYTHON_MEMO_BITS = 12, PYTHON_MEMO_ROW = 4 };

struct python_memo {
    uint64_t key;
    const struct stack *stack;
};

static struct python_memo *python_memos_for(const struct walker *walker, uint64_t key) {
    return walker->python_memos + (key >> (64 - PYTHON_MEMO_BITS) & -PYTHON_MEMO_ROW);
}

COLD static const struct stack *walk_python(struct walker *walker, const struct stack *known,
                                            unsigned wishes, uint64_t key) {
    int saved_errno = errno;
    stack_storage storage;
    size_t size = sizeof *known + known->native_count * sizeof *known->frames;
    const struct stack *stack = complete(memcpy(storage, known, size), wishes);
    if (!walker->python_memos)
        walker->python_memos = heap_alloc(sizeof *walker->python_memos << PYTHON_MEMO_BITS);
    if (walker->python_memos) {
        struct python_memo *row = python_memos_for(walker, key);
        memmove(row + 1, row, (PYTHON_MEMO_ROW - 1) * sizeof *row);
        *row = (struct python_memo){key, stack};
        walker->last_python_memo = row;
    }
    errno = saved_errno;
    return stack;
}

static struct python_memo *find_python_memo(const struct walker *walker, uint64_t key) {
    struct python_memo *row = python_memos_for(walker, key);
    for (size_t i = 0; i < PYTHON_MEMO_ROW; i++)
        if (row[i].key == key)
            return &row[i];
    return NULL;
}

/* The native frames of `known`, and the Python frames that have that fingerprint. An operator asks
 * several times for one stack. */
static const struct stack *with_python(struct walker *walker, const struct stack *known,
                                       unsigned wishes, uint64_t fingerprint) {
    uint64_t key = hash_mix(fingerprint, (uintptr_t)known) | 1;
    struct python_memo *last = walker->last_python_memo;
    if (LIKELY(last && last->key == key))
        return last->stack;
    struct python_memo *memo = LIKELY(last) ? find_python_memo(walker, key) : NULL;
    if (UNLIKELY(!memo))
        return walk_python(walker, known, wishes, key);
    walker->last_python_memo = memo;
    return memo->stack;
}

HOT APART const struct stack *stack_of_python(struct walker *walker) {
    static const struct stack no_native_frames;
    uint64_t fingerprint = python_fingerprint();
    return fingerprint ? with_python(walker, &no_native_frames,
                                     STACK_WITH_PYTHON | STACK_EXPENDABLE, fingerprint)
                       : NULL;
}

APART static const struct stack *with_own_python(struct walker *walker, const struct stack *known,
                                                 unsigned wishes) {
    return with_python(walker, known, wishes, python_fingerprint());
}

const struct stack *stack_of_frames(const struct python_frame *frames, size_t count) {
    stack_storage storage;
    struct stack *stack = (struct stack *)storage;
    *stack = (struct stack){0};
    for (size_t i = 0; i < count && i < MOST_PYTHON_FRAMES; i++) {
        const struct provenance *whose = &frames[i].provenance;
        bool is_first_package = stack->python_count == 0 && whose->origin == ORIGIN_FRAMEWORK &&
                                !same_text(whose->name, "PyTorch");
        bool is_users = python_frame_is_users(&frames[i], i + 1 < count ? &frames[i + 1] : NULL,
                                              &frames[count - 1]);
        const struct python_frame *kept =
            is_users || is_first_package ? python_keep_frame(&frames[i]) : NULL;
        if (kept)
            stack->frames[stack->python_count++] = (uintptr_t)kept;
    }
    size_t size = size_of(stack);
    return stack->python_count ? intern(&sampled_stacks, stack, size, size) : NULL;
}

COLD const struct stack *stack_with_forward(const struct stack *own, const struct stack *forward,
                                            unsigned wishes) {
    size_t index = stack_users_python_index(forward);
    size_t count = MIN(forward->python_count, MOST_PYTHON_FRAMES - own->python_count);
    if (index >= count)
        return NULL;
    char name[160];
    struct python_frame frame = *stack_python_frame(forward, index);
    snprintf(name, sizeof name, "backward pass of %s", frame.key.function);
    frame.key.function = name;
    stack_storage storage;
    struct stack *stack = memcpy(storage, own, size_of(own));
    uint64_t *added = stack->frames + own->native_count + own->python_count;
    memcpy(added, forward->frames + forward->native_count, count * sizeof *added);
    added[index] = (uintptr_t)python_keep_frame(&frame);
    stack->python_count += count;
    return added[index] ? complete(stack, wishes & ~STACK_WITH_PYTHON) : NULL;
}

ALWAYS_INLINE struct shape *shape_for(const struct walker *walker,
                                      const struct arch_return_point *caller, unsigned wishes) {
    uint32_t hash = (uint32_t)((uintptr_t)caller + caller->address) * 0x9e3779b9U;
    return &walker->shapes[hash >> (32 - SHAPE_BITS) ^ wishes / STACK_EXPENDABLE % 4];
}

/* Only the thread's own stack is known to be readable wherever an earlier walk has read. */
APART static const struct stack *
capture_anew(struct walker *walker, const struct arch_return_point *caller, unsigned wishes) {
    unsigned changes = modules_changes;
    unsigned generation = modules_generation();
    if (wishes & STACK_OF_PROGRAM && is_foreign(walker, caller->address, changes, generation))
        return NULL;
    stack_storage storage;
    struct stack *stack = (struct stack *)storage;
    *stack = (struct stack){.from_lookup = (wishes & STACK_FROM_LOOKUP) != 0};
    bool is_own = walker_covers(walker, (uintptr_t)caller);
    if (is_own && !walker->shapes)
        walker->shapes = heap_alloc(sizeof *walker->shapes << SHAPE_BITS);
    struct shape fresh;
    fresh.caller = caller;
    fresh.wishes = wishes;
    fresh.modules_changes = changes;
    fresh.word_count = 0;
    bool repeatable = walk(caller, wishes & STACK_DEPTH, is_own ? walker->stack_end : UINTPTR_MAX,
                           generation, stack, &fresh);
    const struct stack *kept = complete(stack, wishes);
    if (kept && repeatable && is_own && walker->shapes) {
        shape_finish(&fresh);
        struct shape *shape = shape_for(walker, caller, wishes);
        fresh.last_fingerprint = 0;
        fresh.last_stack = NULL;
        memo_keep(shape_fingerprint(&fresh, caller), kept);
        memcpy(shape, &fresh,
               offsetof(struct shape, offsets) + fresh.word_count * sizeof *fresh.offsets);
    }
    return kept;
}

HOT APART static const struct stack *recall(struct walker *walker,
                                            const struct arch_return_point *caller,
                                            struct shape *shape, uint64_t fingerprint) {
    const struct stack *known = memo_recall(fingerprint);
    if (!known)
        return capture_anew(walker, caller, shape->wishes);
    if (needs_python(shape->wishes))
        return with_own_python(walker, known, shape->wishes);
    shape->last_fingerprint = fingerprint;
    return shape->last_stack = known;
}

const struct stack *stack_capture(struct walker *walker, const struct arch_return_point *caller,
                                  unsigned wishes) {
    if (wishes & STACK_OF_PROGRAM &&
        caller->address - walker->foreign_start < walker->foreign_size &&
        walker->modules_changes == modules_changes)
        return NULL;
    struct shape *shape = walker->shapes ? shape_for(walker, caller, wishes) : NULL;
    if (UNLIKELY(!shape || shape->caller != caller || shape->wishes != wishes ||
                 shape->modules_changes != LOAD(modules_changes)))
        return capture_anew(walker, caller, wishes);
    uint64_t fingerprint = shape_fingerprint(shape, caller);
    return fingerprint == shape->last_fingerprint ? shape->last_stack
                                                  : recall(walker, caller, shape, fingerprint);
}

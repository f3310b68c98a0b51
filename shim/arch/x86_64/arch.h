/* Everything the shim knows about the processor. A port supplies this folder again. */
#pragma once

#include "layout.h"

#include <elf.h>
#include <setjmp.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <ucontext.h>

/* More than any public function takes; scripts/hook_table.py checks that. */
#define ARCH_STACK_WORDS 24
#define ARCH_PAGE_SIZE 4096
#define ARCH_ADDRESS_BITS 48
#define ARCH_OLDEST_GLIBC "GLIBC_2.2.5"

/* What a function finds at its frame pointer: enough to walk its caller's stack. */
struct arch_return_point {
    uintptr_t frame_pointer;
    uintptr_t address;
};

static inline const struct arch_return_point *arch_return_point_at(uintptr_t address_slot) {
    return (const void *)(address_slot - offsetof(struct arch_return_point, address));
}

/* Of the C function that says this, which must not end in a tail call. */
#define ARCH_OWN_RETURN_POINT ((const struct arch_return_point *)__builtin_frame_address(0))

/* An intercepted call on the stack. Below it, a closed hook keeps the floating-point registers. */
struct arch_frame {
    uint64_t integers[ARCH_REGISTER_WORDS];
    struct arch_return_point caller;
    uint64_t stack[];
};

static inline const struct arch_frame *arch_frame_at(uintptr_t address_slot) {
    return (const void *)(address_slot - offsetof(struct arch_frame, caller.address));
}

/* The stubs' entries. They take a hook in a register, so C can only pass them on. */
extern const char arch_enter_call[], arch_enter_getter[];

/* What those call: for a closed hook, for an open one, and after a getter that was not usual. */
struct hook;
int route_enter(struct hook *hook, const struct arch_frame *frame);
int call_enter_outermost(const struct hook *hook, const struct arch_frame *frame);
int call_enter_inner(const struct hook *hook, const struct arch_frame *frame);
/* Each beginning returns how many words the stub is to forward before it calls the end; or
 * ARCH_DECLINED, with nothing done, for one of the two above to take the call. */
enum { ARCH_DECLINED = -1 };
int call_begin_outermost(const struct hook *hook, const struct arch_frame *frame);
int call_end_outermost(const struct hook *hook, int status);
struct launch_note;
int call_begin_launch(const struct hook *hook, const struct arch_frame *frame,
                      struct launch_note *note);
int call_end_launch(struct launch_note *note, int status);
int call_leave_getter(int status);
int call_inner_getter_failed(const struct hook *hook, int status);

/* Calls `run`, in a frame whose unwinding ends the outermost call. */
struct call;
int arch_call_outermost(struct call *call, int (*run)(struct call *));

/* The stack pointer after a jump. glibc keeps it scrambled with a word of the thread's. */
static inline uintptr_t arch_jump_target(const struct __jmp_buf_tag *buffer) {
    uintptr_t target = (uintptr_t)buffer->__jmpbuf[6];
    __asm__("rorq $17, %0; xorq %%fs:0x30, %0" : "+r"(target));
    return target;
}

static inline uintptr_t arch_context_target(const ucontext_t *context) {
    return (uintptr_t)context->uc_mcontext.gregs[REG_RSP];
}

/* A function that enters the shim with that one of the bound hooks. */
static inline void *arch_bound_stub(size_t index) {
    extern char arch_bound_stubs[][STUB_SIZE];
    return arch_bound_stubs[index];
}

/* A count of words that makes arch_forward() pass the floating-point registers too. */
enum { ARCH_WITH_FLOATS = 128 };
static inline unsigned arch_every_register_and(size_t stack_words) {
    return ARCH_WITH_FLOATS | (ARCH_REGISTER_WORDS + (unsigned)stack_words);
}

int arch_forward_words(const void *function, const struct arch_frame *frame, size_t stack_words);

/* Calls `function` with the frame's first words as its arguments. Launches take 8 or 11. */
__attribute__((always_inline)) static inline int
arch_forward(const void *function, const struct arch_frame *frame, unsigned words) {
    typedef uint64_t w;
    const w *a = frame->integers, *b = frame->stack;
    if (words <= ARCH_REGISTER_WORDS)
        return ((int (*)(w, w, w, w, w, w))function)(a[0], a[1], a[2], a[3], a[4], a[5]);
    if (words == 8)
        return ((int (*)(w, w, w, w, w, w, w, w))function)(a[0], a[1], a[2], a[3], a[4], a[5], b[0],
                                                           b[1]);
    if (words == 11)
        return ((int (*)(w, w, w, w, w, w, w, w, w, w, w))function)(
            a[0], a[1], a[2], a[3], a[4], a[5], b[0], b[1], b[2], b[3], b[4]);
    return arch_forward_words(function, frame, words % ARCH_WITH_FLOATS - ARCH_REGISTER_WORDS);
}

void arch_call_on_stack(void *argument, void (*function)(void *), void *stack_top);

/* Floating point's traps, rounding and flags. Returns the former ones. */
enum { ARCH_USUAL_FLOAT_STATE = 0x1f80 };
static inline unsigned arch_swap_float_state(unsigned state) {
    unsigned former = __builtin_ia32_stmxcsr();
    __builtin_ia32_ldmxcsr(state);
    return former;
}

/* For a counter with one writer at a time: one instruction, and not a locked one. */
static inline void arch_add(atomic_int_least64_t *counter, int64_t amount) {
    __asm__("addq %1, %0" : "+m"(*(int64_t *)counter) : "er"(amount));
}

/* Takes the cache line from the processor that read it last. */
static inline void arch_prefetch_to_write(const void *address) {
    __asm__ volatile("prefetchw %a0" : : "p"(address));
}

/* The processor's counter of time. */
static inline uint64_t arch_ticks(void) {
    return __builtin_ia32_rdtsc();
}

/* One step of a stack walk, in DWARF's terms. */
struct arch_unwind_rule {
    int32_t frame_size;           /* the frame's end, from the base register */
    int16_t frame_pointer_offset; /* where the caller's was saved, from there; 0: not saved */
    uint8_t from_frame_pointer;   /* the base register, if not the stack pointer */
    uint8_t kind;
};
enum { ARCH_RULE_STEP = 1, ARCH_RULE_LAST, ARCH_RULE_COMPLEX };

struct arch_registers {
    uintptr_t pc, sp, frame_pointer;
    const uintptr_t *pc_slot, *frame_pointer_slot; /* where each was read */
};

struct arch_unwind_rule arch_rule_for(uintptr_t return_address);

static inline struct arch_registers arch_caller(const struct arch_return_point *point) {
    return (struct arch_registers){point->address, (uintptr_t)(point + 1), point->frame_pointer,
                                   &point->address, &point->frame_pointer};
}

static inline struct arch_registers arch_interrupted(const ucontext_t *context) {
    const greg_t *saved = context->uc_mcontext.gregs;
    return (struct arch_registers){.pc = (uintptr_t)saved[REG_RIP],
                                   .sp = (uintptr_t)saved[REG_RSP],
                                   .frame_pointer = (uintptr_t)saved[REG_RBP]};
}

/* Where the frame that ends there keeps its return address. */
static inline uintptr_t arch_return_slot_of(uintptr_t frame_end) {
    return frame_end - sizeof(uintptr_t);
}

/* Moves to the caller. False if that would read outside [sp, stack_end). */
__attribute__((no_sanitize("address", "thread"))) static inline bool
arch_step(struct arch_registers *at, struct arch_unwind_rule rule, uintptr_t stack_end) {
    uintptr_t end = (rule.from_frame_pointer ? at->frame_pointer : at->sp) + rule.frame_size;
    if (end < at->sp + sizeof(uintptr_t) || end > stack_end ||
        end + rule.frame_pointer_offset < at->sp)
        return false;
    if (rule.frame_pointer_offset) {
        at->frame_pointer_slot = (const uintptr_t *)(end + rule.frame_pointer_offset);
        at->frame_pointer = *at->frame_pointer_slot;
    }
    at->pc_slot = (const uintptr_t *)end - 1;
    at->pc = *at->pc_slot;
    at->sp = end;
    return true;
}

/* Whether a relocation fills a slot of the global offset table with its symbol's address. */
static inline bool arch_fills_slot(unsigned type) {
    return type == R_X86_64_JUMP_SLOT || type == R_X86_64_GLOB_DAT;
}

/* Patching a function in place: its first instructions move to a detour near it. */
struct arch_detour {
    uint8_t enter[32];    /* does what a stub does */
    uint8_t original[32]; /* behaves as the function did */
};
#define ARCH_JUMP_REACH ((uintptr_t)1 << 31)

/* How many bytes must move, or 0 for a prologue that is not on the allow-list. */
size_t arch_movable_prologue(const uint8_t *code, size_t function_size);
void arch_write_detour(struct arch_detour *detour, const uint8_t *code, size_t moved,
                       const void *hook, const void *entry);
void arch_divert(uint8_t *code, const struct arch_detour *detour);

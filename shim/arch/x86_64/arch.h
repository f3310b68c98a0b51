/* Everything the shim knows about the processor. A port supplies this folder again. */
#pragma once

/* More than any public function takes; scripts/hook_table.py checks that. */
#define ARCH_STACK_WORDS 24
#define ARCH_PAGE_SIZE 4096
#define ARCH_STUB_SIZE 16
#define ARCH_OLDEST_GLIBC "GLIBC_2.2.5"

#ifndef __ASSEMBLER__
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* What a function finds at its frame pointer: enough to walk its caller's stack. */
struct arch_return_point {
    uintptr_t frame_pointer;
    uintptr_t address;
};

/* A call's arguments, whatever its signature. entry.S depends on this layout. */
struct arch_arguments {
    uint64_t integers[6];
    uint64_t floats[8];
    const uint64_t *stack;
};

/* Calls `function` with those arguments. */
int arch_forward(const void *function, const struct arch_arguments *arguments);

void arch_call_on_stack(void (*function)(void *), void *argument, void *stack_top);

/* Stub i enters the shim with bound_hooks[i]. */
extern const char arch_bound_stubs[];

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

/* Patching a function in place: its first instructions move to a detour near it. */
struct arch_detour {
    uint8_t enter[16];    /* jumps to the hook */
    uint8_t original[32]; /* behaves as the function did */
};
#define ARCH_JUMP_REACH ((uintptr_t)1 << 31)

/* How many bytes must move, or 0 for a prologue that is not on the allow-list. */
size_t arch_movable_prologue(const uint8_t *code, size_t function_size);
void arch_write_detour(struct arch_detour *detour, const uint8_t *code, size_t moved,
                       const void *hook);
void arch_divert(uint8_t *code, const struct arch_detour *detour);
#endif

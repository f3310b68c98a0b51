#include "arch.h"

#include <string.h>

enum { JUMP_SIZE = 5 };

/* The length of an instruction that means the same at any address, or 0. */
static size_t movable_length(const uint8_t *code, size_t available) {
    static const uint8_t endbr64[] = {0xf3, 0x0f, 0x1e, 0xfa};
    if (available >= 1 && (code[0] & 0xf8) == 0x50) /* push rax..rdi */
        return 1;
    if (available >= 2 && code[0] == 0x41 && (code[1] & 0xf8) == 0x50) /* push r8..r15 */
        return 2;
    if (available >= 2 && code[0] == 0x89 && code[1] >= 0xc0) /* mov reg32, reg32 */
        return 2;
    if (available >= 3 && (code[0] & 0xf2) == 0x40 && code[1] == 0x89 && code[2] >= 0xc0)
        return 3; /* mov reg, reg with a prefix */
    if (available >= 4 && code[0] == 0x48 && code[1] == 0x83 && code[2] == 0xec)
        return 4; /* sub rsp, imm8 */
    if (available >= 7 && code[0] == 0x48 && code[1] == 0x81 && code[2] == 0xec)
        return 7; /* sub rsp, imm32 */
    if (available >= sizeof endbr64 && memcmp(code, endbr64, sizeof endbr64) == 0)
        return sizeof endbr64;
    return 0;
}

size_t arch_movable_prologue(const uint8_t *code, size_t function_size) {
    size_t moved = 0;
    while (moved < JUMP_SIZE) {
        size_t length = movable_length(code + moved, function_size - moved);
        if (length == 0)
            return 0;
        moved += length;
    }
    return moved;
}

static void write_near_jump(uint8_t *at, const uint8_t *target) {
    uint8_t jump[JUMP_SIZE] = {0xe9};
    int32_t distance = (int32_t)((uintptr_t)target - (uintptr_t)(at + JUMP_SIZE));
    memcpy(jump + 1, &distance, sizeof distance);
    memcpy(at, jump, sizeof jump);
}

void arch_write_detour(struct arch_detour *detour, const uint8_t *code, size_t moved,
                       const void *hook, const void *entry) {
    static const uint8_t load_r11[] = {0x49, 0xbb},
                         jump_through_next_word[] = {0xff, 0x25, 0, 0, 0, 0};
    uint8_t *at = mempcpy(detour->enter, load_r11, sizeof load_r11);
    at = mempcpy(at, &hook, sizeof hook);
    at = mempcpy(at, jump_through_next_word, sizeof jump_through_next_word);
    memcpy(at, &entry, sizeof entry);
    memcpy(detour->original, code, moved);
    write_near_jump(detour->original + moved, code + moved);
}

void arch_divert(uint8_t *code, const struct arch_detour *detour) {
    write_near_jump(code, detour->enter);
}

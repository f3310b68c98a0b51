/* The machine code of Go's runtime.exit, which is written in assembly. */
#pragma once

#include <stdint.h>
#include <string.h>

/* mov 8(%rsp), %edi; mov $231, %eax; syscall; ret */
static const uint8_t ARCH_GO_EXIT[] = {0x8b, 0x7c, 0x24, 8, 0xb8, 231, 0, 0, 0, 0x0f, 5, 0xc3};

/* In a C function that replaces it: the address of the status, which Go passes above the return
 * address. */
#define ARCH_GO_EXIT_STATUS (ARCH_OWN_RETURN_POINT + 1)

/* movabs $function, %rax; jmp *%rax */
static inline void arch_replace_go_exit(uint8_t *code, void (*function)(void)) {
    uint8_t jump[sizeof ARCH_GO_EXIT] = {0x48, 0xb8, [10] = 0xff, 0xe0};
    memcpy(jump + 2, (const void *)&function, sizeof function);
    memcpy(code, jump, sizeof jump);
}

/* Macros for the shim's assembly files. */
#include "layout.h"

    .section .note.GNU-stack, "", @progbits
    .text

.macro function name, alignment=STUB_SIZE
    .globl \name
    .type \name, @function
    .balign \alignment
\name:
    .cfi_startproc
.endm

.macro private_function name, alignment=STUB_SIZE
    .hidden \name
    function \name, \alignment
.endm

.macro end name
    .cfi_endproc
    .size \name, . - \name
.endm

/* Enters the shim with the hook in r11. Either entry serves any hook; the right one is quicker. */
.macro stub hooks, index, entry
    lea \hooks + HOOK_SIZE * (\index)(%rip), %r11
    jmp \entry
.endm

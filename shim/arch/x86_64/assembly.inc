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

.macro push_word register
    push \register
    .cfi_adjust_cfa_offset 8
.endm

.macro pop_word register
    pop \register
    .cfi_adjust_cfa_offset -8
.endm

/* The whole of a getter's call, if its hook in r11 is open and its thread is idle. A training step
 * makes thousands of these, and only one that goes wrong reaches C. */
.macro outermost_getter otherwise
    movzbl HOOK_STATE(%r11), %eax
    cmp $HOOK_PASSES, %eax
    jne 4f
    jmp *HOOK_TARGET(%r11)
4:  mov here@gottpoff(%rip), %r10
    cmp %rax, %fs:HERE_FRAME(%r10)
    jne \otherwise
1:  mov %rsp, %fs:HERE_FRAME(%r10)
    mov %r11, %fs:HERE_HOOK(%r10)
    mov HOOK_TOTAL_OFFSET(%r11), %eax
    add %fs:HERE_TOTALS(%r10), %rax
    incq (%rax)
    push_word %rbp /* completes the return point */
    call *HOOK_TARGET(%r11)
    mov here@gottpoff(%rip), %r10
    cmp %eax, %fs:HERE_USUAL_STATUS(%r10)
    jne arch_leave_getter
    movq $THREAD_IS_IDLE, %fs:HERE_FRAME(%r10)
    pop_word %rbp
    ret
.endm

/* A copy for each getter, so that the processor predicts each one's target by itself. */
.macro getter_stub hooks, index
    lea \hooks + HOOK_SIZE * (\index)(%rip), %r11
    outermost_getter arch_enter_getter
.endm

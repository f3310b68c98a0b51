/* The ways into and out of the shim. Arguments pass through untouched, whatever their types. */
#include "arch.h"
#include "layout.h"

.macro function name
    .globl \name
    .type \name, @function
    .balign ARCH_STUB_SIZE
\name:
    .cfi_startproc
.endm

.macro private_function name
    .hidden \name
    function \name
.endm

.macro end name
    .cfi_endproc
    .size \name, . - \name
.endm

.macro open_frame
    push %rbp
    .cfi_def_cfa_offset 16
    .cfi_offset %rbp, -16
    mov %rsp, %rbp
    .cfi_def_cfa_register %rbp
.endm

.macro close_frame
    leave
    .cfi_def_cfa %rsp, 8
    .cfi_restore %rbp
.endm

    .text

/* Every stub arrives here with its hook in r11. */
private_function enter_hook
    cmpb $0, HOOK_SHORT_PATH_OFFSET(%r11)
    je 1f
    mov %r11, %r9
    jmp dispatch_getter
1:  open_frame
    sub $128, %rsp
    mov %rdi, (%rsp)
    mov %rsi, 8(%rsp)
    mov %rdx, 16(%rsp)
    mov %rcx, 24(%rsp)
    mov %r8, 32(%rsp)
    mov %r9, 40(%rsp)
.irp n, 0, 1, 2, 3, 4, 5, 6, 7
    movq %xmm\n, 48 + 8 * \n(%rsp)
.endr
    lea 16(%rbp), %rax
    mov %rax, 112(%rsp)
    mov %r11, %rdi
    mov %rsp, %rsi
    mov %rbp, %rdx
    call dispatch_call
    close_frame
    ret
end enter_hook

private_function arch_forward
    open_frame
    sub $8 * ARCH_STACK_WORDS, %rsp
    mov %rdi, %r11
    mov %rsi, %r10
    mov 112(%r10), %rax
    .set copied, 0
.rept ARCH_STACK_WORDS / 2
    movups copied(%rax), %xmm0
    movaps %xmm0, copied(%rsp)
    .set copied, copied + 16
.endr
.irp n, 0, 1, 2, 3, 4, 5, 6, 7
    movq 48 + 8 * \n(%r10), %xmm\n
.endr
    mov (%r10), %rdi
    mov 8(%r10), %rsi
    mov 16(%r10), %rdx
    mov 24(%r10), %rcx
    mov 32(%r10), %r8
    mov 40(%r10), %r9
    call *%r11
    close_frame
    ret
end arch_forward

private_function arch_call_on_stack
    open_frame
    mov %rdx, %rsp
    mov %rdi, %rax
    mov %rsi, %rdi
    call *%rax
    close_frame
    ret
end arch_call_on_stack

/* The loader picks the search scope from the return address, so a lookup that the shim does
 * not answer must leave by a jump. */
function dlsym
    open_frame
    push %rdi
    push %rsi
    sub $16, %rsp
    mov 8(%rbp), %rdx
    mov %rsp, %rcx
    call intercept_dlsym
    mov %rax, %r11
    mov (%rsp), %rax
    mov -8(%rbp), %rdi
    mov -16(%rbp), %rsi
    close_frame
    test %r11, %r11
    jz 1f
    jmp *%r11
1:  ret
end dlsym

.macro stub hooks, index
    .balign ARCH_STUB_SIZE
    lea \hooks + HOOK_SIZE * (\index)(%rip), %r11
    jmp enter_hook
.endm

private_function arch_bound_stubs
    .set bound, 0
.rept BOUND_HOOK_COUNT
    stub bound_hooks, bound
    .set bound, bound + 1
.endr
end arch_bound_stubs

.macro exported name, slot
    .balign ARCH_STUB_SIZE
    .globl \name
    .type \name, @function
\name:
    .set hook, row * API_VERSION_COUNT + \slot
    stub export_hooks, hook
    .size \name, . - \name
.endm

/* A non-default version catches only callers linked against that very soname, and is
 * invisible to a program that probes with dlsym. */
.macro versioned name, slot, version
.ifnb \version
    exported stub_\slot\()_\name, \slot
    .symver stub_\slot\()_\name, \name@\version
.endif
.endm

.macro export_row name, newer, older
.ifb \newer
    exported \name, 0
.else
    versioned \name, 0, \newer
    versioned \name, 1, \older
.endif
    .set row, row + 1
.endm

private_function export_stubs
    .set row, 0
#define ROW(api, symbol, family, decoder, per_thread) export_row symbol, api##_VERSIONS;
#include "table/rows.h"
end export_stubs

    .section .note.GNU-stack, "", @progbits

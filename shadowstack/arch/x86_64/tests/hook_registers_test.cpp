#include "shadowstack/tests/hook_registers.h"

// rax, rcx, rdx, rsi, rdi, r8 and r9, then xmm0 to xmm7.
asm(R"(
    .pushsection .text
    .macro each_register action
    .set place, 0
    .irp name, rax, rcx, rdx, rsi, rdi, r8, r9
    \action mov, %\name
    .set place, place + 8
    .endr
    .irp number, 0, 1, 2, 3, 4, 5, 6, 7
    \action movups, %xmm\number
    .set place, place + 16
    .endr
    .endm
    .macro load move, register
    \move place(%rbx), \register
    .endm
    .macro store move, register
    \move \register, place(%rbx)
    .endm
call_with:
    push %rbx; push %r14; push %r15
    mov %rdi, %rbx
    mov %rsi, %r11
    mov $1, %r14d
    mov $0x1000, %r15d
    each_register load
    call *%r11
    each_register store
    pop %r15; pop %r14; pop %rbx
    ret
    .popsection
)");

TEST(hooks_keep_every_argument_and_result_also_on_a_first_call) {
    mxt::testing::check_that_hooks_keep<7 * 8 + 8 * 16>();
}

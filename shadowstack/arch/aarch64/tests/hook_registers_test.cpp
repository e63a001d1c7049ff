#include "shadowstack/tests/hook_registers.h"

// x0 to x8 and x12, then q0 to q7.
asm(R"(
    .pushsection .text
    .macro each_register move
    .set place, 0
    .irp name, x0, x1, x2, x3, x4, x5, x6, x7, x8, x12
    \move \name, [x19, place]
    .set place, place + 8
    .endr
    .irp name, q0, q1, q2, q3, q4, q5, q6, q7
    \move \name, [x19, place]
    .set place, place + 16
    .endr
    .endm
    .p2align 2
call_with:
    stp x29, x30, [sp, -32]!
    str x19, [sp, 16]
    mov x29, sp
    mov x19, x0
    mov x16, x1
    mov x10, 1
    add x11, x29, 32
    each_register ldr
    blr x16
    each_register str
    ldr x19, [sp, 16]
    ldp x29, x30, [sp], 32
    ret
    .popsection
)");

TEST(hooks_keep_every_argument_and_result_also_on_a_first_call) {
    mxt::testing::check_that_hooks_keep<10 * 8 + 8 * 16>();
}

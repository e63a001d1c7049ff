#include "shadowstack/tests/hook_registers.h"

// The prologue and the call are those in the JIT's listing (DOTNET_JitDisasm) on the hard-float runtime:
// Thumb code, with the Thumb bit set in the hook's address. Arguments and results lie in r1 to r3 or, with
// hard floats, in d0 to d7; r0 must come back as the frame number.
asm(R"(
    .pushsection .text
    .syntax unified
    .fpu vfpv3-d16
    .thumb
    .p2align 2
    .thumb_func
call_with:
    push {r0-r3}
    push {r4, r5, r11, lr}
    add r11, sp, #8
    mov r4, r0
    orr r5, r1, #1
    ldm r0!, {r1-r3, r12}
    vldm r0, {d0-d7}
    mov r0, #1
    blx r5
    cmp r0, #1
    it ne
    mvnne r1, r1
    stm r4!, {r1-r3, r12}
    vstm r4, {d0-d7}
    pop {r4, r5, r11, lr}
    add sp, #16
    bx lr
    .arm
    .popsection
)");

TEST(hooks_keep_every_argument_and_result_also_on_a_first_call) {
    mxt::testing::check_that_hooks_keep<4 * 4 + 8 * 8>();
}

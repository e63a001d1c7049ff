// Functions without unwind tables, in the shapes that GCC and Clang give them.
#include "shadowstack/unwind/arm/epilogue.h"

#include "shadowstack/tests/damage.h"
#include "shadowstack/tests/stacks.h"

using namespace mxt;
using namespace mxt::testing;

// Each label is a return address. Nothing here is run.
asm(R"(
    .pushsection .text
    .syntax unified
    .fpu vfpv3-d16
    .macro after_call name
    .p2align 2
    blx r3
\name:
    .endm

    .thumb
    after_call thumb_plain
    cbz r0, 1f
    blx r3
    .word 0x0001BD10  @ Data, after a call that never returns. It would read as `pop {r4, pc}`.
1:  add.w sp, sp, #1024
    vpop {d8-d9}
    pop {r4-r11, pc}

    after_call thumb_by_r7_as_clang
    sub.w r4, r7, #16
    mov sp, r4
    ldr r11, [sp], #4
    pop {r4-r7, pc}

    after_call thumb_by_r7_as_gcc
    mov sp, r8
    b.w 1f
    udf #0
1:  adds r7, #24
    mov sp, r7
    pop {r4, r7, pc}

    after_call thumb_in_loop
1:  cmp r0, #0
    it ne
    bne.w 1b
    pop {r4, lr}
    add sp, #16
    bx lr

    after_call thumb_never_returns
    push {r4, lr}
    pop {r4, pc}

    after_call thumb_endless
1:  blx r3
    b 1b

    .p2align 2
    .arm
    .rept 4
    nop
    .endr
    after_call arm_with_tail_call
    cmp r0, #0
    beq 1f
    udf #0
1:  add sp, sp, #4096
    pop {r4, lr}
    b arm_by_r11

    after_call arm_by_r11
    sub sp, r11, #8
    pop {r4, r7, r11, pc}
    .rept 4
    nop
    .endr
    .popsection
)");

extern "C" __attribute__((visibility("hidden"))) const char thumb_plain[], thumb_by_r7_as_clang[],
    thumb_by_r7_as_gcc[], thumb_in_loop[], thumb_never_returns[], thumb_endless[], arm_with_tail_call[],
    arm_by_r11[];

static Rule rule_at(const char* label) {
    return rule_from_epilogue(code_address(reinterpret_cast<uintptr_t>(label)));
}

static bool is(const Rule& rule, RuleKind kind, int caller_sp, int return_address, int fp, int thumb_fp) {
    return rule.kind == kind && rule.caller_sp == caller_sp && rule.return_address == return_address &&
           rule.saved_fp == fp && rule.restores_fp == (fp != 0) && rule.saved_thumb_fp == thumb_fp;
}

TEST(reads_thumb_epilogues) {
    CHECK(is(rule_at(thumb_plain), RuleKind::from_sp, 1024 + 16 + 36, -4, -8, -24));
    CHECK(is(rule_at(thumb_by_r7_as_clang), RuleKind::from_thumb_fp, 8, -4, -24, -8));
    CHECK(is(rule_at(thumb_by_r7_as_gcc), RuleKind::from_thumb_fp, 36, -4, 0, -8));
    CHECK(is(rule_at(thumb_in_loop), RuleKind::from_sp, 24, -20, 0, 0));
}

TEST(reads_arm_epilogues) {
    CHECK(is(rule_at(arm_with_tail_call), RuleKind::from_sp, 4096 + 8, -4, 0, 0));
    CHECK(is(rule_at(arm_by_r11), RuleKind::from_fp, 8, -4, -8, -12));
}

TEST(gives_no_rule_without_an_epilogue_or_a_call) {
    CHECK_EQ(rule_at(thumb_never_returns).kind, RuleKind::unknown);
    CHECK_EQ(rule_at(thumb_endless).kind, RuleKind::unknown);
    CHECK_EQ(rule_at(arm_by_r11 + 4).kind, RuleKind::unknown);
}

TEST(survives_damaged_code) {
    Fenced place(thumb_plain - 2, 96);
    place.fuzz([&](auto&) { return rule_from_epilogue(place.address() + 2).kind != RuleKind::unknown; });
}

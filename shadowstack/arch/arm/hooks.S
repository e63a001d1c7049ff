// The enter and leave hooks. Compiled code calls them directly and expects every register back, so they
// change only the flags. The layouts are in shadow_stack.h.
//
// The runtime passes no stack pointer. A hooked method always starts by pushing r0 to r3, then its saved
// registers ending in r11 and lr, and points r11 at that pair.
#define CALLER_SP 24
#define ENTRY_SIZE 16

        .syntax unified
        .arch armv7-a
        // .NET needs the floating-point unit under either calling convention.
        .fpu vfpv3-d16
        .arm
        .text

        // r1: this thread's shadow stack. r2: its innermost live entry. r3: the caller's stack pointer.
        .macro find_live_top
        ldr r1, 4f
1:      ldr r1, [pc, r1]
        mrc p15, 0, r2, c13, c0, 3
        add r1, r1, r2
        ldr r2, [r1]
        add r3, r11, #CALLER_SP
2:      ldr lr, [r2]
        cmp lr, r3
        subls r2, r2, #ENTRY_SIZE
        bls 2b
        .endm

        .macro offset_for_find_live_top
4:      .word mxt_shadow_stack_offset - (1b + 8)
        .endm

        // The runtime sets the Thumb bit in a hook's address, so each starts in Thumb and switches to ARM.
        .macro start_hook name
        .globl \name
        .hidden \name
        .type \name, %function
        .p2align 6
        .thumb
        .thumb_func
\name:
        .fnstart
        bx pc
        nop
        .arm
        .endm

// r0: the frame number.
        start_hook mxt_enter_hook
        push {r0-r3, r12, lr}
.Lretry:
        find_live_top
        ldr lr, [r1, #4]
        cmp r2, lr
        beq .Lfull
        ldr r0, [sp]
        str r3, [r2, #ENTRY_SIZE]!
        mov r3, #0
        stmib r2, {r0, r3}
        str r2, [r1]
        pop {r0-r3, r12, pc}
.Lfull:
        str r2, [r1]
        vpush {d0-d7}
        bl mxt_grow_shadow_stack
        vpop {d0-d7}
        tst r0, #0xFF
        bne .Lretry
        pop {r0-r3, r12, pc}
        offset_for_find_live_top
        .cantunwind
        .fnend
        .size mxt_enter_hook, . - mxt_enter_hook

        start_hook mxt_leave_hook
        push {r1-r3, lr}
        .save {r1-r3, lr}
        find_live_top
        str r2, [r1]
        pop {r1-r3, pc}
        offset_for_find_live_top
        .fnend
        .size mxt_leave_hook, . - mxt_leave_hook

        .section .note.GNU-stack, "", %progbits

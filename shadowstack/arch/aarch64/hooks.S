// The enter and leave hooks. Compiled code calls them directly, with its arguments or results still in
// x0 to x8 and q0 to q7, so they change only x9, x16, x17 and the flags. The layouts are in shadow_stack.h.
#define ENTRY_SIZE 16

        .text

        // x16: this thread's shadow stack. x17: its top entry.
        .macro find_top
        hint #34  // bti c
        mrs x17, tpidr_el0
        adrp x16, mxt_shadow_stack_offset
        ldr x16, [x16, :lo12:mxt_shadow_stack_offset]
        add x16, x16, x17
        ldr x17, [x16]
        .endm

        .macro pop_dead_entries
1:      ldr x9, [x17]
        cmp x9, x11
        b.hi 2f
        sub x17, x17, ENTRY_SIZE
        b 1b
2:
        .endm

        // The runtime passes a stub's hidden argument in x12.
        .macro each_saved_pair move
        \move x0, x1, [sp, 16]
        \move x2, x3, [sp, 32]
        \move x4, x5, [sp, 48]
        \move x6, x7, [sp, 64]
        \move x8, x12, [sp, 80]
        \move x10, x11, [sp, 96]
        \move q0, q1, [sp, 112]
        \move q2, q3, [sp, 144]
        \move q4, q5, [sp, 176]
        \move q6, q7, [sp, 208]
        .endm

// x10: the frame number. x11: the caller's stack pointer.
        .globl mxt_enter_hook
        .hidden mxt_enter_hook
        .type mxt_enter_hook, %function
        .p2align 6
mxt_enter_hook:
        .cfi_startproc
        find_top
        pop_dead_entries
        ldr x9, [x16, 8]
        cmp x17, x9
        b.eq .Lfull
        stp x11, x10, [x17, ENTRY_SIZE]!
        str x17, [x16]
        ret
.Lfull:
        str x17, [x16]
        stp x29, x30, [sp, -240]!
        .cfi_def_cfa_offset 240
        .cfi_offset x29, -240
        .cfi_offset x30, -232
        mov x29, sp
        each_saved_pair stp
        bl mxt_grow_shadow_stack
        tst w0, 0xFF
        each_saved_pair ldp
        ldp x29, x30, [sp], 240
        .cfi_def_cfa_offset 0
        .cfi_restore x29
        .cfi_restore x30
        b.ne mxt_enter_hook
        ret
        .cfi_endproc
        .size mxt_enter_hook, . - mxt_enter_hook

// x11: the caller's stack pointer.
        .globl mxt_leave_hook
        .hidden mxt_leave_hook
        .type mxt_leave_hook, %function
        .p2align 6
mxt_leave_hook:
        .cfi_startproc
        find_top
        pop_dead_entries
        str x17, [x16]
        ret
        .cfi_endproc
        .size mxt_leave_hook, . - mxt_leave_hook

        .section .note.GNU-stack, "", %progbits

// The enter and leave hooks. Compiled code calls them directly, with its arguments or results still in
// registers, so they change only r10, r11 and the flags. The layouts are in shadow_stack.h.
#define TOP 0
#define LIMIT 8
#define ENTRY_SIZE 16

        .intel_syntax noprefix
        .text

// r14: the frame number. r15: the caller's stack pointer.
        .globl mxt_enter_hook
        .hidden mxt_enter_hook
        .type mxt_enter_hook, @function
        .p2align 6
mxt_enter_hook:
        .cfi_startproc
        mov r11, [rip + mxt_shadow_stack_offset]
        mov r10, fs:[r11 + TOP]
.Lcheck:
        cmp [r10], r15
        jbe .Ldead_entry
        cmp r10, fs:[r11 + LIMIT]
        je .Lfull
        mov [r10 + ENTRY_SIZE], r15
        mov [r10 + ENTRY_SIZE + 8], r14
        add r10, ENTRY_SIZE
        mov fs:[r11 + TOP], r10
        ret
.Ldead_entry:
        sub r10, ENTRY_SIZE
        jmp .Lcheck
.Lfull:
        mov fs:[r11 + TOP], r10
        push rbp
        .cfi_def_cfa_offset 16
        .cfi_offset rbp, -16
        mov rbp, rsp
        .cfi_def_cfa_register rbp
        .irp register, rax, rdi, rsi, rdx, rcx, r8, r9
        push \register
        .endr
        sub rsp, 128
        and rsp, -16
        .irp number, 0, 1, 2, 3, 4, 5, 6, 7
        movaps [rsp + 16 * \number], xmm\number
        .endr
        call mxt_grow_shadow_stack
        test al, al
        .irp number, 0, 1, 2, 3, 4, 5, 6, 7
        movaps xmm\number, [rsp + 16 * \number]
        .endr
        lea rsp, [rbp - 56]
        .irp register, r9, r8, rcx, rdx, rsi, rdi, rax
        pop \register
        .endr
        pop rbp
        .cfi_def_cfa rsp, 8
        jnz mxt_enter_hook
        ret
        .cfi_endproc
        .size mxt_enter_hook, . - mxt_enter_hook

// rsi: the caller's stack pointer.
        .globl mxt_leave_hook
        .hidden mxt_leave_hook
        .type mxt_leave_hook, @function
        .p2align 6
mxt_leave_hook:
        .cfi_startproc
        mov r11, [rip + mxt_shadow_stack_offset]
        mov r10, fs:[r11 + TOP]
        cmp [r10], rsi
        jne .Lout_of_step
        sub r10, ENTRY_SIZE
        mov fs:[r11 + TOP], r10
        ret
.Lpop:
        sub r10, ENTRY_SIZE
.Lout_of_step:
        cmp [r10], rsi
        jbe .Lpop
        mov fs:[r11 + TOP], r10
        ret
        .cfi_endproc
        .size mxt_leave_hook, . - mxt_leave_hook

        .section .note.GNU-stack, "", @progbits

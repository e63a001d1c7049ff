#include "shadowstack/tests/stacks.h"

using namespace mxt;
using namespace mxt::testing;

namespace {

// rax, rcx, rdx, rsi, rdi, r8 and r9, then xmm0 to xmm7.
struct Arguments {
    uint64_t integers[7];
    uint64_t vectors[8][2];
};

}  // namespace

// Loads the registers, calls the hook with frame 1 and the caller's stack pointer 0x1000, and stores them.
extern "C" void call_with(Arguments* arguments, void (*hook)());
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
    run_on_thread([] {
        Arguments before;
        uint64_t value = 0x1000;
        for (uint64_t& integer : before.integers) integer = value++;
        for (auto& vector : before.vectors) vector[0] = mix(value++), vector[1] = mix(value++);
        for (auto hook : {mxt_enter_hook, mxt_enter_hook, mxt_leave_hook}) {
            Arguments after = before;
            call_with(&after, hook);
            CHECK(memcmp(&before, &after, sizeof before) == 0);
            CHECK_EQ(mxt_shadow_stack.empty(), hook == mxt_leave_hook);
        }
    });
}

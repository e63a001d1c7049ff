// Calls the hooks as compiled managed code does, for tests and benchmarks.
#pragma once

#include "shadowstack/shadow_stack.h"

namespace mxt {

// For the length of the call, r11 and the two words there are as in a hooked method.
MXT_INLINE void call_hook(void (*hook)(), FrameId frame, uintptr_t caller_sp) {
    Registers caller = caller_registers();
    register uintptr_t id asm("r0") = static_cast<uint32_t>(frame);
    register uintptr_t fp asm("r4") = caller.fp;
    register uintptr_t link asm("r5") = caller.pc;
    asm volatile(
        "mov r1, r11; mov r11, %3; ldm r11, {r2, r3}; stm r11, {r4, r5};"
        "blx %4; stm r11, {r2, r3}; mov r11, r1"
        :
        : "r"(id), "r"(fp), "r"(link), "r"(caller_sp - 24), "r"(hook)
        : "r1", "r2", "r3", "lr", "memory", "cc");
}

MXT_INLINE void call_enter_hook(FrameId frame, uintptr_t caller_sp) {
    call_hook(mxt_enter_hook, frame, caller_sp);
}

MXT_INLINE void call_leave_hook(uintptr_t caller_sp) { call_hook(mxt_leave_hook, {}, caller_sp); }

}  // namespace mxt

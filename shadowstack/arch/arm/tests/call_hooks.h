// Calls the hooks as compiled managed code does, for tests and benchmarks.
#pragma once

#include "shadowstack/shadow_stack.h"

namespace mxt {

// For the length of the call, r11 is as in a hooked method. Like the runtime, this sets the Thumb bit.
MXT_INLINE void call_hook(void (*hook)(), FrameId frame, uintptr_t caller_sp) {
    register uintptr_t id asm("r0") = static_cast<uint32_t>(frame);
    asm volatile("mov r1, r11; mov r11, %1; blx %2; mov r11, r1"
                 :
                 : "r"(id), "r"(caller_sp - 24), "r"(reinterpret_cast<uintptr_t>(hook) | 1)
                 : "r1", "lr", "memory", "cc");
}

MXT_INLINE void call_enter_hook(FrameId frame, uintptr_t caller_sp) {
    call_hook(mxt_enter_hook, frame, caller_sp);
}

MXT_INLINE void call_leave_hook(uintptr_t caller_sp) { call_hook(mxt_leave_hook, {}, caller_sp); }

}  // namespace mxt

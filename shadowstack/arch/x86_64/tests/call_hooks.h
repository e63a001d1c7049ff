// Calls the hooks as compiled managed code does, for tests and benchmarks.
#pragma once

#include "shadowstack/shadow_stack.h"

namespace mxt {

// The stack pointer moves past the red zone first.
MXT_INLINE void call_enter_hook(FrameId frame, uintptr_t caller_sp) {
    register uintptr_t id asm("r14") = static_cast<uint32_t>(frame);
    register uintptr_t sp asm("r15") = caller_sp;
    asm volatile("lea -128(%%rsp), %%rsp; call mxt_enter_hook; lea 128(%%rsp), %%rsp"
                 :
                 : "r"(id), "r"(sp)
                 : "r10", "r11", "xmm8", "xmm9", "xmm10", "xmm11", "xmm12", "xmm13", "xmm14", "xmm15",
                   "memory", "cc");
}

MXT_INLINE void call_leave_hook(uintptr_t caller_sp) {
    asm volatile("lea -128(%%rsp), %%rsp; call mxt_leave_hook; lea 128(%%rsp), %%rsp"
                 :
                 : "S"(caller_sp)
                 : "r10", "r11", "memory", "cc");
}

}  // namespace mxt

// Calls the hooks as compiled managed code does, for tests and benchmarks.
#pragma once

#include "shadowstack/shadow_stack.h"

namespace mxt {

MXT_INLINE void call_enter_hook(FrameId frame, uintptr_t caller_sp) {
    register uintptr_t id asm("x10") = static_cast<uint32_t>(frame);
    register uintptr_t sp asm("x11") = caller_sp;
    asm volatile("bl mxt_enter_hook"
                 :
                 : "r"(id), "r"(sp)
                 : "x9", "x13", "x14", "x15", "x16", "x17", "x18", "x30", "v16", "v17", "v18", "v19", "v20",
                   "v21", "v22", "v23", "v24", "v25", "v26", "v27", "v28", "v29", "v30", "v31", "memory",
                   "cc");
}

MXT_INLINE void call_leave_hook(uintptr_t caller_sp) {
    register uintptr_t sp asm("x11") = caller_sp;
    asm volatile("bl mxt_leave_hook" : : "r"(sp) : "x9", "x16", "x17", "x30", "memory", "cc");
}

}  // namespace mxt

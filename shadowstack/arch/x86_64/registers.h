#pragma once

#include "shadowstack/system.h"

namespace mxt {

inline constexpr char cpu_name[] = "x86_64";

// Where a walk starts.
struct Registers {
    uintptr_t pc;
    uintptr_t sp;
    uintptr_t fp;
};

// The registers of whoever called the function that this is inlined into, as they will be on return.
MXT_INLINE Registers caller_registers() {
    auto* frame = static_cast<uintptr_t*>(__builtin_frame_address(0));
    return {frame[1], reinterpret_cast<uintptr_t>(frame + 2), frame[0]};
}

// The return address of a running call, given its caller's stack pointer; 0 if it has no fixed place.
MXT_INLINE uintptr_t return_address_below(uintptr_t caller_sp) {
    return reinterpret_cast<const uintptr_t*>(caller_sp)[-1];
}

}  // namespace mxt

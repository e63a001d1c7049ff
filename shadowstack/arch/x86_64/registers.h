#pragma once

#include "shadowstack/base/system.h"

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

// Removes what a CPU keeps in a return address besides the address.
MXT_INLINE uintptr_t code_address(uintptr_t stored) { return stored; }

inline constexpr unsigned dwarf_fp = 6;
inline constexpr unsigned dwarf_sp = 7;
inline constexpr unsigned dwarf_pc = 16;

// One row of a managed method's or image's unwind table.
struct RuntimeFunction {
    uint32_t begin;
    uint32_t end;
    uint32_t unwind_info;

    uint32_t start() const { return begin; }
};

}  // namespace mxt

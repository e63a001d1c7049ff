#pragma once

#include "shadowstack/arch/arm_family.h"

namespace mxt {

inline constexpr char cpu_name[] = "aarch64";

struct Registers {
    uintptr_t pc;
    uintptr_t sp;
    uintptr_t fp;
};

// Removes the signature. The instruction is xpaclri, which does nothing without pointer authentication.
MXT_INLINE uintptr_t code_address(uintptr_t stored) {
    register uintptr_t link asm("x30") = stored;
    asm("hint #7" : "+r"(link));
    return link;
}

MXT_INLINE Registers caller_registers() {
    auto* frame = static_cast<uintptr_t*>(__builtin_frame_address(0));
    return {code_address(frame[1]), entry_sp(), frame[0]};
}

inline constexpr unsigned dwarf_fp = 29;
inline constexpr unsigned dwarf_sp = 31;
inline constexpr unsigned dwarf_pc = 32;

}  // namespace mxt

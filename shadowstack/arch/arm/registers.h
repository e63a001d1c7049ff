#pragma once

#include "shadowstack/arch/arm_family.h"

// Managed code and ARM code keep their frame pointer in r11, and native Thumb code keeps it in r7.
#define MXT_HAS_THUMB_FP

#ifdef __thumb__
#error "compile with -marm: caller_registers() relies on its frame layout"
#endif

namespace mxt {

inline constexpr char cpu_name[] = "arm";

struct Registers {
    uintptr_t pc;
    uintptr_t sp;
    uintptr_t fp;
    uintptr_t thumb_fp = 0;
};

// Removes the bit that selects Thumb.
MXT_INLINE uintptr_t code_address(uintptr_t stored) { return stored & ~uintptr_t{1}; }

// Claiming r7 to r10 makes the prologue push them, just below r11 and lr.
MXT_INLINE Registers caller_registers() {
    auto* frame = static_cast<uintptr_t*>(__builtin_frame_address(0));
#ifndef __clang__
    frame--;  // GCC points at the second word of the record.
#endif
    asm volatile("" : : : "r7", "r8", "r9", "r10");
    return {code_address(frame[1]), entry_sp(), frame[0], frame[-4]};
}

inline constexpr unsigned dwarf_fp = 11;
inline constexpr unsigned dwarf_sp = 13;
inline constexpr unsigned dwarf_pc = 15;

}  // namespace mxt

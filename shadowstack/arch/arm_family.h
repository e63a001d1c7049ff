// What AArch64 and 32-bit ARM have in common.
#pragma once

#include "shadowstack/base/system.h"

namespace mxt {

// The caller's stack pointer, for the function that this is inlined into. Clang's __builtin_dwarf_cfa
// gives the frame pointer on these CPUs.
MXT_INLINE uintptr_t entry_sp() {
#ifdef __clang__
    return reinterpret_cast<uintptr_t>(__builtin_sponentry());
#else
    return reinterpret_cast<uintptr_t>(__builtin_dwarf_cfa());
#endif
}

// One row of a managed method's or image's unwind table.
struct RuntimeFunction {
    uint32_t begin;  // The lowest bit may mark Thumb code.
    uint32_t unwind_info;

    uint32_t start() const { return begin & ~1u; }
};

}  // namespace mxt

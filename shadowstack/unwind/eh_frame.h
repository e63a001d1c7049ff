// DWARF call frame information, found through a module's .eh_frame_hdr.
#pragma once

#include "shadowstack/tree/native_modules.h"
#include "shadowstack/unwind/rule.h"

namespace mxt {

// The rule that holds while the instruction at `address` runs.
Rule eh_frame_rule(const NativeModule& module, uintptr_t address);

bool eh_frame_starts_at(const NativeModule& module, uintptr_t address);

}  // namespace mxt

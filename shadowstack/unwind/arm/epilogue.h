// Native code without unwind tables, which on 32-bit ARM is most C code and a sixth of the runtime.
#pragma once

#include "shadowstack/unwind/rule.h"

namespace mxt {

// Follows the code from a return address to its function's epilogue, and reads the frame's layout there.
// The rule is unknown if the function never returns.
Rule rule_from_epilogue(uintptr_t return_address);

}  // namespace mxt

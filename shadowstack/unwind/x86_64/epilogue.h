// Unwinds compiled C that has no tables, as musl has none.
#pragma once

#include "shadowstack/base/peek.h"
#include "shadowstack/unwind/rule.h"

namespace mxt {

// Follows the code from a call to its function's return, and adds up what that takes off the stack. The rule
// is unknown if no such path lies within `code`.
Rule rule_from_epilogue(AddressRange code, uintptr_t return_address);

}  // namespace mxt

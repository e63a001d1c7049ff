// From a return address in compiled code to the IL that made the call.
#pragma once

#include "profiler_native/coreclr/il_code.h"

namespace mxt {

// A method has one body per tier. Returns the start of the one that holds `address`, or 0.
uintptr_t body_at(RuntimeId function, RuntimeId version, uintptr_t address);

// The instructions that can have made the call. One caller at a time.
IlSpan il_span_at(RuntimeId function, uintptr_t start, uintptr_t return_address);

}  // namespace mxt

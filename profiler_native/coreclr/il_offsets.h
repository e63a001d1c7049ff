// From a return address in compiled code to the IL that made the call.
#pragma once

#include "profiler_native/coreclr/il_code.h"

namespace mxt {

// The instructions that can have made it. One caller at a time.
IlSpan il_span_at(RuntimeId function, RuntimeId version, uintptr_t return_address);

}  // namespace mxt

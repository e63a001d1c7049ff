// From a return address in compiled code to the IL that made the call.
#pragma once

#include "profiler_native/coreclr/com.h"

namespace mxt {

// The instructions that can have made it.
struct IlSpan {
    uint32_t offset;  // Of the first, plus one; 0 if the runtime cannot tell.
    uint32_t length;  // From the first to the last.
};

// One caller at a time.
IlSpan il_span_at(RuntimeId function, RuntimeId version, uintptr_t return_address);

}  // namespace mxt

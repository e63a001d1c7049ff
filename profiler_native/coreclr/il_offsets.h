// From a return address in compiled code to the IL that made the call.
#pragma once

#include "profiler_native/coreclr/com.h"

namespace mxt {

// The IL offset plus one, or 0 if the runtime cannot tell. One caller at a time.
uint32_t il_offset_at(RuntimeId function, RuntimeId version, uintptr_t return_address);

}  // namespace mxt

// The allocation callback of exact tracing.
#pragma once

#include "profiler_native/coreclr/com.h"

namespace mxt {

// ICorProfilerCallback::ObjectAllocated. It runs in cooperative mode, so no collection can come in between.
Result on_object_allocated(void* profiler, RuntimeId object, RuntimeId type);

}  // namespace mxt

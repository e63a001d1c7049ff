// The recording of a process that has had the library from its start.
#pragma once

#include "profiler_native/coreclr/com.h"

namespace mxt {

// ICorProfilerCallback::Initialize.
Result initialize_at_launch(void* profiler, ComObject* info);

// For a library that is being attached. Returns false if it has been in the process from the start.
bool rule_out_launch();

}  // namespace mxt

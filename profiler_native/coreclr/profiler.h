// How the profiler starts, and what it asks the runtime to tell it.
#pragma once

#include "profiler_native/coreclr/com.h"

namespace mxt {

// The first callback, at start-up or on attaching.
Result initialize(void* profiler, ComObject* info);
Result initialize_for_attach(void* profiler, ComObject* info);

// All that the options need. Returns false if the runtime refuses.
bool ask_for_events();

// Only what keeps the names of threads and code right, for the time between two recordings.
void ask_for_idle_events();

}  // namespace mxt

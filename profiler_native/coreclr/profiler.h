// What the profiler asks the runtime to tell it.
#pragma once

namespace mxt {

// All that the options need. Returns false if the runtime refuses.
bool ask_for_events();

// Only what keeps the names of threads and code right, for the time between two recordings.
void ask_for_idle_events();

}  // namespace mxt

// Recordings that start and stop while the process runs on. The profiler stays loaded, idle, between them.
#pragma once

#include "profiler_native/coreclr/com.h"
#include "shadowstack/base/strings.h"

namespace mxt {

// ICorProfilerCallback3::InitializeForAttach.
Result initialize_for_attach(void* profiler, ComObject* info);

// Learns of the modules that were loaded before an attached profiler, unless that has been done.
void meet_running_program();

// For the thread that runs commands. `settings` is a null-ended list of NAME=value, and each `int` an errno
// value.
bool can_start_attachment();
int start_attachment(const char* const* settings, Text& problem);
int stop_attachment();

}  // namespace mxt

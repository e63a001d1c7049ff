// Recordings that start and stop while the process runs on. The profiler stays loaded, idle, between them.
#pragma once

#include "shadowstack/base/strings.h"

namespace mxt {

// For the acting thread. `settings` is a null-ended list of NAME=value, and each `int` an errno value.
bool can_start_attachment();
int start_attachment(const char* const* settings, Text& problem);
int stop_attachment();

// Keeps a module from going while the list of those that were there before the profiler is being read.
void wait_for_module_list();

}  // namespace mxt

// Records the GC's settings from an application's runtimeconfig.json, so that no finding advises one that is
// in force. Other settings can hold secrets, and stay out of the trace.
#pragma once

#include "profiler_native/format/table.h"

namespace mxt {

// Adds a property `config.System.GC.NAME` for each. The text ends with a zero.
void add_gc_settings(const char* json, Table& properties);

}  // namespace mxt

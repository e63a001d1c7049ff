// What can be asked of a running recording, beyond the functions of mixedtrace.h.
#pragma once

#include "profiler_native/mixedtrace.h"
#include "shadowstack/base/strings.h"

namespace mxt {

// Runs a verb with its arguments, null-ended. Like the next function, it returns an errno value.
int run_command(const char* const* words, Text& reply);

// The snapshot that precedes a request to stop the program.
int take_stop_snapshot();

}  // namespace mxt

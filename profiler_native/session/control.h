// The two threads that take commands. One listens, with file descriptors of its own. The other runs them,
// with the program's: the runtime needs those for a GC, and a thread inherits them from the one that starts
// it.
#pragma once

#include "shadowstack/base/strings.h"

namespace mxt {

// Returns an errno value.
int start_control();

// These three are safe in signal handlers.
void stop_control();
void wake_control();
bool can_run_commands();

// Runs a null-ended list of words on the second thread, and waits. Returns an errno value.
int submit(const char* const* words, Text& reply);

}  // namespace mxt

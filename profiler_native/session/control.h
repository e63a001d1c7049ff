// The two threads that take orders. One listens, with descriptors of its own. The other acts, with the
// program's: the runtime needs those to collect, and a thread inherits them from the one that starts it.
#pragma once

#include "shadowstack/base/strings.h"

namespace mxt {

// Returns an errno value.
int start_control();

// Both are safe in signal handlers.
void stop_control();
void wake_control();

// Has the acting thread carry out a null-ended list of words, and waits. Returns an errno value.
int submit(const char* const* words, Text& reply);

}  // namespace mxt

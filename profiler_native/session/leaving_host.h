// A host can end the process without shutting the runtime down, as Tizen's launcher does under a profiler.
#pragma once

#include "shadowstack/arch/registers.h"

namespace mxt {

// For a call of _exit from `from`. If the host makes it, after Main has returned, the runtime is in working
// order, and this closes the recording with its last GC. Under a signal handler, managed code or the runtime,
// anything may be locked, and this does nothing.
void close_if_host_leaves(const Registers& from);

}  // namespace mxt

// What can be asked of a running recording, beyond the functions of mixedtrace.h.
#pragma once

#include "profiler_native/mixedtrace.h"
#include "profiler_native/threads/own_thread.h"

namespace mxt {

inline constexpr uint64_t snapshot_patience = 120 * one_second;

// mixedtrace_snapshot, which waits no longer than `patience` for its turn, nor for the collection.
int take_snapshot(const char* name, uint64_t patience = snapshot_patience);

}  // namespace mxt

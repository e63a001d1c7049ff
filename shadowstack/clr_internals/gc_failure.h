// What the GC knows of an allocation that it has refused, and tells no profiler.
//
// It keeps an `oom_history` for debuggers: in the runtime's own data or, with server GC, in each heap. No
// address is assumed. The record is found by its shape and by the number of the GC that preceded the failure.
//
// Tested on .NET 6 and 8 to 11. Both functions give 0 if they find nothing, and take the loader's lock.
#pragma once

#include <cstdint>

namespace mxt {

// The failure must have followed one of these GCs.
uint64_t size_of_failed_allocation(uint32_t first_gc, uint32_t last_gc);

// GCMemoryInfo.TotalAvailableMemoryBytes, unless that is all of the machine's memory.
int64_t gc_hard_limit();

}  // namespace mxt

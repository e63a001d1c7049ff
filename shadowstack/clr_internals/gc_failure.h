// What the GC knows of an allocation that it has refused, and tells no profiler.
//
// It keeps an `oom_history` for debuggers: in the runtime's own data or, with server GC, in each heap. No
// address is assumed. The record is found by its shape and by the number of the GC that preceded the failure.
//
// Tested on .NET 6 and 8 to 11. The function gives 0 if it finds nothing, and takes the loader's lock.
#pragma once

#include <cstdint>

namespace mxt {

// The failure must have followed one of these GCs.
uint64_t size_of_failed_allocation(uint32_t first_gc, uint32_t last_gc);

}  // namespace mxt

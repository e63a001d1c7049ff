// Streams what refers to what into the trace, from the heap walk that ends a forced collection.
//
// The session carries the keyword from the start, because none can be opened at exit. That costs nothing:
// the runtime walks the heap only while a profiler or a diagnostics client is forcing a collection.
#pragma once

#include "profiler_native/coreclr/events.h"

namespace mxt {

inline constexpr uint64_t heap_dump_keyword = 0x100000;

// ForceGC, which also takes a graph if the options ask for one. Call it on a new thread of the tracer's.
Result force_collection_with_graph();

// Call after the event has been applied to the tables of live objects.
void handle_graph_event(uint32_t id, Payload payload);

}  // namespace mxt

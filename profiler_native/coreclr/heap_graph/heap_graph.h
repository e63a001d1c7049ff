// Streams what refers to what into the trace, from the heap walk that ends a forced collection.
//
// The walk is the one of COR_PRF_MONITOR_GC, which is on only for that collection. It must also be on when
// the profiler is initialised, which turns background collection off for good. EventPipe's heap dump would
// not, but it crashes .NET 6 to 10 by reading the static fields of a dead collectible assembly.
#pragma once

#include "profiler_native/coreclr/events.h"

namespace mxt {

// Returns false if the runtime refuses.
bool monitor_collections(bool is_wanted);

// Any callback after the profiler's initialisation will do.
void stop_monitoring_collections_once();

// ForceGC, which also takes a graph. Call it on a new thread of the tracer's.
Result force_collection_with_graph();

// Call after the event has been applied to the tables of live objects.
void handle_graph_event(uint32_t id, Payload payload);

// RootReferences2, ConditionalWeakTableElementReferences and ObjectReferences.
Result on_roots(void*, uint32_t count, const RuntimeId* objects, const uint32_t* kinds, const uint32_t* flags,
                const RuntimeId* functions);
Result on_dependent_handles(void*, uint32_t count, const RuntimeId* keys, const RuntimeId* values);
Result on_object(void*, RuntimeId object, RuntimeId type, uint32_t reference_count);

}  // namespace mxt

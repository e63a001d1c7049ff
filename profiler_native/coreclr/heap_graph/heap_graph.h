// Streams what refers to what into the trace, from the heap walk that ends a forced collection.
//
// The walk is the one of COR_PRF_MONITOR_GC, which is on only for that collection. It must also be on when
// the profiler is initialised, which turns background collection off for good. EventPipe's heap dump would
// not, but it crashes .NET 6 to 10 by reading the static fields of a dead collectible assembly.
#pragma once

#include "profiler_native/coreclr/object_tracker.h"
#include "profiler_native/format/graph_draft.h"

namespace mxt {

// ForceGC, which also takes a graph. Call it through ForcedGc, which runs one at a time.
Result force_collection_with_graph(GraphSink& sink);

void note_graph_gc_started(int depth);

// Adds where the objects were allocated. The tracker has their new addresses only once it has judged the GC.
void finish_graph_walk(ObjectTracker& objects);

// RootReferences2, ConditionalWeakTableElementReferences and ObjectReferences.
Result on_roots(void*, uint32_t count, const RuntimeId* objects, const uint32_t* kinds, const uint32_t* flags,
                const RuntimeId* functions);
Result on_dependent_handles(void*, uint32_t count, const RuntimeId* keys, const RuntimeId* values);
Result on_object(void*, RuntimeId object, RuntimeId type, uint32_t reference_count);

}  // namespace mxt

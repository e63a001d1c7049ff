// Counts the AssemblyLoadContexts, and those that were asked to unload but are still referenced. The runtime
// has no event for either, so they are looked for among the targets of GC handles.
#pragma once

#include "profiler_native/coreclr/com.h"
#include "profiler_native/model/measures.h"

namespace mxt {

void find_load_context_classes(Metadata& core_library);

// Call after a full GC, while the program is still suspended. Unless it is for a snapshot or the end, it
// does nothing if counting has had its share of the time.
void count_load_contexts(bool is_needed_now);

void report_load_contexts(Changes& changes);

}  // namespace mxt

// Follows collections through the runtime's events. Unlike COR_PRF_MONITOR_GC, they leave background
// collection on and walk no heap.
#pragma once

#include "profiler_native/coreclr/events.h"
#include "profiler_native/model/measures.h"
#include "profiler_native/model/own_thread.h"

namespace mxt {

inline constexpr uint64_t gc_keyword = 0x1;
inline constexpr uint64_t survivor_keyword = 0x400000;

// ICorProfilerCallback2::GarbageCollectionStarted. It is skipped for some collections, so it only reads the
// bounds.
void note_collection_started();

void handle_gc_event(uint32_t id, Payload payload);
void report_collections(Changes& changes);

// Call once no more events can come, so that the next recording starts from nothing.
void forget_collections();

// Runs a full blocking collection on a thread of the tracer's. Returns false if it failed or took too long.
// With --heap-graph it takes a graph, which belongs to the next snapshot or exit.
bool collect_garbage(uint64_t patience, bool takes_graph = true);
inline bool collect_at_exit() { return collect_garbage(120 * one_second); }

}  // namespace mxt

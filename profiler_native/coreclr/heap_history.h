// Reads the runtime's own figures for the heap from the history events that it sends at the end of every GC.
// They come with the GC keyword, and are the figures behind GC.GetGCMemoryInfo.
#pragma once

#include "profiler_native/coreclr/payload.h"
#include "profiler_native/heaps/managed/audit.h"

namespace mxt {

// Call when a managed thread starts or ends, on any thread.
void count_managed_thread(bool has_started);

// The runtime sends these events from one thread at a time.
class HeapHistory {
public:
    explicit HeapHistory(bool is_attached) : is_attached_(is_attached), is_disturbed_(is_attached) {}

    void handle_event(uint32_t id, Payload payload);

    // Call at the end of a blocking GC.
    HeapFigures take();

private:
    void start_gc(Payload payload);
    void start_heaps(Payload payload);
    void add_heap(Payload payload);

    const bool is_attached_;
    // Since the figures were last taken, something has happened that they do not account for: an attach, a
    // background GC, or a change in the number of heaps.
    bool is_disturbed_;
    HeapFigures figures_;
    uint32_t heaps_ = 0;
    uint32_t heaps_left_ = 0;
    int64_t gen0_before_ = 0;
    int64_t gen0_budget_ = INT64_MAX;  // For each heap, until the current GC.
    int64_t next_gen0_budget_ = 0;
    bool is_beside_background_gc_ = false;
};

}  // namespace mxt

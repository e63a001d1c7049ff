// Reads the runtime's own figures for the heap from the history events that it sends at the end of every GC.
// They come with the GC keyword, and are the figures behind GC.GetGCMemoryInfo.
#pragma once

#include "profiler_native/coreclr/payload.h"
#include "profiler_native/heaps/managed/audit.h"
#include "profiler_native/model/gc_records.h"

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

    // Adds the sizes, the kind and the escalation to a GC that has just ended.
    void describe(GcRecord& gc, bool is_background) const;

    // How many have been read. With server GC, a background GC's history follows its end.
    uint32_t background_gcs() const { return background_gcs_.load(relaxed); }

private:
    // The sums over all heaps for one GC.
    struct Outcome {
        GcSizes sizes;
        int64_t objects_before[GcSizes::generations];
        int64_t objects_after[GcSizes::generations];
        int64_t budgets[GcSizes::generations];
        bool is_full;
        bool is_compacting;
        bool has_used_up_full_budget;  // Of gen2, the LOH or the POH. The runtime does not say which.
        bool is_memory_load_high;
        Escalation escalation;
    };

    Escalation escalation_of(const Outcome& outcome) const;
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

    bool is_reading_background_ = false;
    std::atomic<uint32_t> background_gcs_{0};
    Outcome outcomes_[2] = {};  // Of the latest blocking GC, and of the latest background GC.
    Outcome last_full_{};
};

}  // namespace mxt

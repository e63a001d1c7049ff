// Follows garbage collections, and tells the object tracker what each has moved and freed.
//
// It listens to the runtime's events, which unlike COR_PRF_MONITOR_GC leave background GC on and walk no
// heap.
#pragma once

#include "profiler_native/coreclr/gc_recorder.h"
#include "profiler_native/coreclr/object_tracker.h"

namespace mxt {

// Addresses that stay the GC's for as long as the process runs: where gen2, the LOH and the POH start, by the
// generation bounds. They are 0 until a GC has been seen.
inline std::atomic<uintptr_t> gc_landmarks[3];

class GcTracker {
public:
    // For whatever else must act inside a GC's pause.
    class Observer {
    public:
        virtual void on_gc_started() = 0;
        virtual void on_gc_judged() = 0;

    protected:
        ~Observer() = default;
    };

    GcTracker(ObjectTracker& objects, Observer& observer, bool is_attached)
        : objects_(objects), observer_(observer), history_(is_attached) {}

    void handle_event(uint32_t id, Payload payload);

    // The GarbageCollectionStarted callback. It is skipped for some GCs, so it only reads the bounds.
    void on_started();

    int64_t full_gcs() const { return counts_[Collection::full].load(relaxed); }
    void report(Changes& changes);

private:
    bool needs_survivors() const { return objects_.events().keywords & EventFilter::survivors; }
    void read_generations(GenerationMap& map);
    void add_ranges(Payload payload, bool moved);
    void judge(uint32_t depth, bool is_background = false);

    ObjectTracker& objects_;
    Observer& observer_;
    std::atomic<int64_t> counts_[Collection::full + 1] = {};

    // Apart from survivors and a background GC's end, events come from one thread at a time.
    Collection collection_;
    HeapHistory history_;
    GcRecorder recorder_{history_};
    GenerationMap generations_after_;
    OwnedVector<GenerationBounds> bounds_;
    std::atomic<uint32_t> started_in_this_pause_{0};
    std::atomic<int> unfinished_{0};
    std::atomic<bool> ends_background_marking_{false};
    std::atomic<bool> awaits_start_event_{false};
    std::atomic<bool> have_events_begun_{false};
};

}  // namespace mxt

// Sets the recorder's totals beside the runtime's own, both taken while a blocking GC has the program
// stopped.
#pragma once

#include "profiler_native/model/measures.h"
#include "profiler_native/model/switches.h"

namespace mxt {

// What the runtime says of one GC, in bytes. Frozen objects are not included.
struct HeapFigures {
    bool are_known = false;
    bool follow_last = false;  // Nothing was freed or missed since the GC that gave the previous figures.
    int64_t objects_before = 0;
    int64_t filler_before = 0;  // The most of `objects_before` that can be filler between objects.
    int64_t objects_after = 0;
    int64_t survivors = 0;   // What a full GC marked. After a sweep, `objects_after` can fall short of it.
    int64_t size_after = 0;  // With the gaps between the objects.
    int64_t large_gaps = 0;  // Those of them that are on the LOH and the POH.
    int64_t budget = 0;      // What may be allocated in gen0 before the next GC.
};

class Audit {
public:
    // The recorder's totals, in bytes.
    struct Recorded {
        int64_t allocated;  // Includes `skipped`.
        int64_t skipped;    // Allocated while recording was paused or off.
        int64_t live;
    };

    void compare(const HeapFigures& runtime, const Recorded& recorded) {
        if (!runtime.are_known) {
            has_missed_gc_ = true;
            return;
        }
        if (runtime.follow_last && !has_missed_gc_) {
            allocated_by_runtime_ += runtime.objects_before - runtime_.objects_after;
            filler_ += runtime.filler_before;
            allocated_by_recorder_ += recorded.allocated - recorded_.allocated;
        }
        has_missed_gc_ = false;
        runtime_ = runtime;
        recorded_ = recorded;
    }

    void report(Changes& changes, int64_t skipped_by_now) const {
        changes.gauge("heap.size", runtime_.size_after);
        changes.gauge("heap.objects", runtime_.objects_after);
        changes.gauge("heap.survivors", runtime_.survivors);
        changes.gauge("heap.large_gaps", runtime_.large_gaps);
        changes.gauge("heap.budget", runtime_.budget);
        changes.gauge("heap.allocated", allocated_by_runtime_);
        changes.gauge("heap.filler", filler_);
        changes.gauge("audit.live", recorded_.live);
        changes.gauge("audit.allocated", allocated_by_recorder_);
        changes.gauge("audit.skipped", recorded_.skipped);
        // What the program allocates after the recording's last GC is no part of the recording.
        changes.gauge("audit.skipped_since",
                      switches.active.load(relaxed) ? skipped_by_now - recorded_.skipped : 0);
    }

private:
    HeapFigures runtime_;
    Recorded recorded_{};
    bool has_missed_gc_ = false;
    int64_t allocated_by_runtime_ = 0;
    int64_t filler_ = 0;
    int64_t allocated_by_recorder_ = 0;
};

}  // namespace mxt

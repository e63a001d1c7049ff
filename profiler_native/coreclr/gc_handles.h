// Counts the program's GC handles by kind, and estimates which stacks made them.
#pragma once

#include "profiler_native/coreclr/creator_counts.h"
#include "profiler_native/heaps/managed/handle_samples.h"

namespace mxt {

// The weak handles by which the recorder follows sampled objects. They are left out of the counts.
inline std::atomic<int64_t> own_weak_handles{0};

class GcHandles {
public:
    // Between these two, new handles are sampled. The counts need neither.
    void start();
    void stop();

    void report(Changes& changes);

private:
    std::atomic<bool> is_sampling_{false};
    int64_t counts_[handle_kinds] = {};
    OwnedVector<HandleSample> samples_;
    CreatorCounts creators_;
};

}  // namespace mxt

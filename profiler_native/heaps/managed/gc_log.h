// The GCs since the last committed moment. What it writes does not grow with their number.
#pragma once

#include "profiler_native/model/measures.h"
#include "shadowstack/base/vector.h"

namespace mxt {

class GcLog {
public:
    // So many GCs are listed one by one. After that, each committed moment lists only its longest few.
    static constexpr int64_t listed_in_full = 10000;
    static constexpr size_t listed_in_a_moment = 4;

    void add(const GcRecord& gc);
    void report(Changes& changes);

private:
    static constexpr int generations = 3;

    void add_to_totals(GcKind kind, int64_t pause);
    void add_to_list(const GcRecord& gc);

    SpinLock lock_;
    int64_t seen_ = 0;
    OwnedVector<GcTotal> totals_;
    OwnedVector<int64_t> pauses_by_length_[generations];
    OwnedVector<GcRecord> first_;
    OwnedVector<GcRecord> longest_;
};

}  // namespace mxt

// Reports how many handles or assemblies each stack has made that are still there.
#pragma once

#include <utility>

#include "profiler_native/model/measures.h"
#include "shadowstack/base/vector.h"

namespace mxt {

// For the writer's thread. Each moment adds all that there is, and then reports.
class CreatorCounts {
public:
    void add(Measure measure, CounterId creator, int64_t count);
    void report(Changes& changes);

private:
    struct Entry {
        Measure measure;
        CounterId creator;
        int64_t count;

        auto key() const { return std::pair(measure, creator); }
    };

    // Leaves one entry for each measure and creator.
    static void add_up(Vector<Entry>& entries);

    OwnedVector<Entry> added_;
    OwnedVector<Entry> committed_;
    OwnedVector<Entry> differences_;
};

}  // namespace mxt

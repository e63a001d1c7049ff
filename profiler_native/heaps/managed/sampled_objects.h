// The sampled objects, each standing for many. It takes ManagedHeap's place when sampling.
#pragma once

#include "profiler_native/heaps/managed/census.h"
#include "profiler_native/heaps/managed/collection.h"
#include "profiler_native/heaps/managed/object_counts.h"

namespace mxt {

struct Sample {
    Block object;
    Amount weight;
    uintptr_t type;         // Its ClassID.
    uintptr_t weak_handle;  // 0 where the runtime makes no handles for a profiler.
    bool is_on_loh_or_poh;  // Only full GCs look at those.
};

class SampledObjects {
public:
    class Judge {
    public:
        // Returns false if the object is dead, and otherwise where it is now.
        virtual bool locate(const Sample& sample, uint64_t& address) = 0;

        // Whether it loses an object unless it is asked at every collection.
        virtual bool sees_every_move() const = 0;

    protected:
        ~Judge() = default;
    };

    // Returns false if the sample cannot be followed.
    bool add(const Sample& sample);

    // For a sample that came while recording was paused or off. Only the audit counts it.
    void skip(Amount weight);

    // The program's threads must be suspended. A background collection promotes nothing.
    void apply(int depth, bool is_background, Judge& judge, const GenerationMap& after,
               const HeapFigures& figures);

    template <class Visit>
    void for_each(Visit visit) {
        Locked locked(lock_);
        for (const Sample& sample : samples_) visit(sample);
    }

    void restart_peaks();
    void report(Changes& changes);

private:
    SpinLock lock_;
    ObjectCounts counts_;
    Census census_;
    // Oldest first, so a generation is a run of them, and a young collection need not look at the rest.
    OwnedVector<Sample, Use::tables> samples_;
    size_t start_of_[Collection::full + 1] = {};
};

}  // namespace mxt

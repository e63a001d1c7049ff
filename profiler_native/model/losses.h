// What could not be recorded. Each kind becomes a `lost.NAME` gauge.
#pragma once

#include "profiler_native/model/measures.h"

namespace mxt {

#define MXT_LOSSES(X)           \
    X(stacks_past_memory_cap)   \
    X(blocks_past_memory_cap)   \
    X(objects_past_memory_cap)  \
    X(calls_in_signal_handlers) \
    X(labels_past_limit)        \
    X(names_past_limit)         \
    X(unreadable_samples)       \
    X(imports_not_redirected)   \
    X(frees_not_seen)           \
    X(heap_graphs)              \
    X(failed_allocations)       \
    X(callers_of_gcs)           \
    X(collections_not_followed)

enum class Loss {
#define MXT_ENUMERATOR(name) name,
    MXT_LOSSES(MXT_ENUMERATOR)
#undef MXT_ENUMERATOR
        kinds
};

inline constexpr const char* loss_gauge_names[] = {
#define MXT_GAUGE_NAME(name) "lost." #name,
    MXT_LOSSES(MXT_GAUGE_NAME)
#undef MXT_GAUGE_NAME
};

inline std::atomic<uint64_t> losses[static_cast<int>(Loss::kinds)];

inline void count_loss(Loss loss, uint64_t count = 1) {
    losses[static_cast<int>(loss)].fetch_add(count, relaxed);
}

// The losses since this object was made. The counts above are those of the whole process.
class LossReport {
public:
    LossReport() {
        for (int kind = 0; kind < kinds; kind++) before_[kind] = losses[kind].load(relaxed);
    }

    void report(Changes& changes) const {
        for (int kind = 0; kind < kinds; kind++) {
            changes.gauge(loss_gauge_names[kind],
                          static_cast<int64_t>(losses[kind].load(relaxed) - before_[kind]));
        }
    }

private:
    static constexpr int kinds = static_cast<int>(Loss::kinds);

    uint64_t before_[kinds];
};

}  // namespace mxt

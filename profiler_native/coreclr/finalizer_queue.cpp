#include "profiler_native/coreclr/finalizer_queue.h"

#include <algorithm>
#include <utility>

namespace mxt {

void FinalizerQueue::add_marked(Payload payload) {
    constexpr uint32_t already_queued = 1, newly_queued = 7;
    payload.skip(sizeof(uint32_t) + sizeof(uint16_t));
    auto root = payload.read<uint32_t>();
    if (root == already_queued) marked_from_old_ += payload.read<int64_t>();
    if (root == newly_queued) marked_from_new_ += payload.read<int64_t>();
}

void FinalizerQueue::end_gc(bool is_full, int64_t queued) {
    int64_t from_old = std::exchange(marked_from_old_, 0);
    if (is_full) backlog_.bytes = std::min(backlog_.bytes, from_old);
    backlog_.bytes += std::exchange(marked_from_new_, 0);
    if (queued && !backlog_.objects) backlog_.since = elapsed();
    backlog_.objects += queued;
    if (is_full) kept_by_full_gc_ = backlog_.bytes;
}

void FinalizerQueue::report(Changes& changes) const {
    changes.gauge("finalizer.queued", backlog_.objects);
    changes.gauge("finalizer.bytes", backlog_.bytes);
    changes.gauge("time.finalizer_behind", backlog_.since);
    changes.gauge("heap.finalizing", kept_by_full_gc_);
}

}  // namespace mxt

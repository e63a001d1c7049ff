// Follows what waits for the finalizer thread, from the figures of blocking GCs and that thread's events.
#pragma once

#include "profiler_native/coreclr/payload.h"
#include "profiler_native/model/measures.h"

namespace mxt {

// For one thread at a time.
class FinalizerQueue {
public:
    // GCMarkWithType, which each heap sends for each kind of root.
    void add_marked(Payload payload);

    // The end of a blocking GC, which has added this many objects.
    void end_gc(bool is_full, int64_t queued);

    // The finalizer thread has emptied the queue.
    void note_emptied() { backlog_ = {}; }

    void report(Changes& changes) const;

private:
    // What has been queued since the queue was last empty. The runtime does not say how much of it is done.
    struct Backlog {
        int64_t objects;
        int64_t bytes;
        int64_t since;
    };

    Backlog backlog_{};
    int64_t marked_from_old_ = 0;  // In this GC. It includes what static fields and handles reach too.
    int64_t marked_from_new_ = 0;
    int64_t kept_by_full_gc_ = 0;
};

}  // namespace mxt

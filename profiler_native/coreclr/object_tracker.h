// How a recording follows managed objects. It follows either every one (ExactObjects) or samples
// (ObjectSampler).
#pragma once

#include "profiler_native/coreclr/event_session.h"
#include "profiler_native/coreclr/payload.h"
#include "profiler_native/heaps/managed/collection.h"
#include "profiler_native/model/measures.h"

namespace mxt {

class ObjectTracker {
public:
    // `estimate` is the bytes that a sample stands for, and 0 for an exact count.
    using OriginVisitor = void(uint64_t address, CounterId counter, int64_t estimate, void* data);

    virtual EventFilter events() const = 0;

    // Returns false if the event is not an allocation's.
    virtual bool handle_event(uint32_t, Payload) { return false; }

    // For these three the program's threads must be suspended.
    // Takes a closed GC. `after` is the heap as it has left it.
    virtual void judge(Collection& collection, int depth, bool is_background, GenerationMap& after) = 0;
    // A background GC may now reuse the addresses of dead objects, before it has reported them.
    virtual void expect_reused_addresses() {}
    virtual void for_each_origin(OriginVisitor* visit, void* data) = 0;

    // For the writer's thread. `catch_up` does what `judge` has put off until the pause is over.
    virtual void catch_up() {}
    virtual void report(Changes& changes) = 0;
    virtual void restart_peaks() = 0;

protected:
    ~ObjectTracker() = default;
};

}  // namespace mxt

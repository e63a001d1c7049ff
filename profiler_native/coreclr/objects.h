// Exact tracing: the runtime reports every object, and the managed heap follows them all.
#pragma once

#include "profiler_native/coreclr/object_tracker.h"
#include "profiler_native/heaps/managed/managed_heap.h"

namespace mxt {

// Only a launched profiler can see every object, so a process has at most one of these, and keeps it for
// good.
class ExactObjects final : public ObjectTracker {
public:
    explicit ExactObjects(FutexCounter& writer_wakings);

    EventFilter events() const override {
        return {EventFilter::gc | EventFilter::survivors, EventFilter::informational};
    }
    void judge(Collection& collection, int, bool, GenerationMap& after) override;

    // Logs cannot tell which of two objects came first, and a dead one must not pass for the survivor.
    void expect_reused_addresses() override { heap_.settle_logs(); }
    void for_each_origin(OriginVisitor* visit, void* data) override;

    void catch_up() override { heap_.catch_up(); }
    void report(Changes& changes) override { heap_.report(changes); }
    void restart_peaks() override { heap_.restart_peaks(); }

private:
    ManagedHeap heap_;
    FutexCounter& writer_wakings_;
};

// ICorProfilerCallback::ObjectAllocated. It runs in cooperative mode, so no collection can come in between.
Result on_object_allocated(void* profiler, RuntimeId object, RuntimeId type);

}  // namespace mxt

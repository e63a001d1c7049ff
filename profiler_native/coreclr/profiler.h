// All that one recording asks of the runtime, and keeps of its answers.
#pragma once

#include <optional>

#include "profiler_native/coreclr/forced_gc.h"
#include "profiler_native/coreclr/gc_handles.h"
#include "profiler_native/coreclr/gc_tracker.h"
#include "profiler_native/coreclr/heap_graph/recorded_graphs.h"
#include "profiler_native/coreclr/objects.h"
#include "profiler_native/coreclr/sampled_allocations.h"
#include "profiler_native/model/options.h"
#include "shadowstack/clr_internals/generation_table.h"

namespace mxt {

class Profiler final : GcTracker::Observer {
public:
    // `writer_wakings` is advanced when there is work for `objects().catch_up()`.
    Profiler(const Options& options, GraphSink& graphs, FutexCounter& writer_wakings);

    // Returns false if the runtime refuses.
    bool start();

    // For an attached profiler. Once it is idle as well, no thread of its own is left.
    void stop();
    bool is_idle() const { return events_.is_idle() && forced_gc_.is_idle(); }

    // Runs a full blocking GC. It can take a heap graph, for the next snapshot or the exit.
    ForcedGc::Outcome collect(GcOccasion occasion);

    ForcedGc& forced_gc() { return forced_gc_; }
    ObjectTracker& objects() { return objects_; }
    void report(Changes& changes);

    // The runtime's callbacks.
    void on_event(uintptr_t provider, uint32_t id, uint32_t, uint32_t, const void*, uint32_t length,
                  const uint8_t* payload);
    void on_provider_created(uintptr_t provider) { events_.note_provider_created(provider); }
    void on_module_loaded() { events_.note_module_loaded(); }
    void on_thread_started(RuntimeId thread);
    void on_thread_ended(RuntimeId thread);
    void on_suspending(int32_t reason);
    void on_suspended();
    void on_resuming();
    void on_collection();

private:
    void on_gc_started() override;
    void on_gc_judged() override;

    const Options& options_;
    RecordedGraphs graphs_;
    std::optional<ExactObjects> exact_;
    std::optional<ObjectSampler> sampler_;
    ObjectTracker& objects_;
    GcTracker gcs_{objects_, *this, options_.attached};
    EventSession events_;
    ForcedGc forced_gc_;
    GenerationTableGate basic_gc_gate_;
    GcHandles handles_;
    CreatorCounts assembly_loaders_;
    int64_t judged_full_gcs_ = 0;
};

}  // namespace mxt

// Managed sampling. The runtime picks the objects and reports them as events, so its fast allocator stays on.
#pragma once

#include "profiler_native/coreclr/object_tracker.h"
#include "profiler_native/coreclr/tick_weights.h"
#include "profiler_native/heaps/managed/sampled_objects.h"

namespace mxt {

class ObjectSampler final : public ObjectTracker, SampledObjects::Judge {
public:
    ObjectSampler();
    ~ObjectSampler();

    // It must be told of every managed thread, also those that are older than an attach.
    void note_thread(RuntimeId thread, bool is_running);

    EventFilter events() const override;
    bool handle_event(uint32_t id, Payload payload) override;
    void judge(Collection& collection, int depth, bool is_background, GenerationMap& after) override;
    void for_each_origin(OriginVisitor* visit, void* data) override;

    void report(Changes& changes) override { samples_.report(changes); }
    void restart_peaks() override { samples_.restart_peaks(); }

private:
    bool locate(const Sample& sample, uint64_t& address) override;
    bool sees_every_move() const override { return !handles_; }
    void add_filler(RuntimeId object, int64_t bytes, CounterId counter);
    void forget(const Sample& sample);

    // Null on .NET 6, where samples are followed by the GC's survivor ranges.
    struct Handles* const handles_;
    const uint32_t sample_event_;
    Collection* judged_collection_ = nullptr;
    TickWeights tick_weights_;
    SampledObjects samples_;
};

}  // namespace mxt

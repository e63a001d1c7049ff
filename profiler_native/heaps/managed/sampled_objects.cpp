#include "profiler_native/heaps/managed/sampled_objects.h"

#include "profiler_native/model/losses.h"

namespace mxt {

bool SampledObjects::add(const Sample& sample) {
    Locked locked(lock_);
    if (!counts_.prepare() || !samples_.push(sample)) {
        count_loss(Loss::objects_past_memory_cap);
        return false;
    }
    counts_.allocate(sample.object.counter(), sample.weight);
    counts_.keep(sample.object, sample.weight);
    return true;
}

void SampledObjects::skip(Amount weight) {
    Locked locked(lock_);
    if (counts_.prepare()) counts_.allocate({}, weight);
}

void SampledObjects::apply(int depth, bool is_background, Judge& judge, const GenerationMap& after,
                           const HeapFigures& figures) {
    Locked locked(lock_);
    bool is_full = depth == Collection::full;
    size_t kept = judge.sees_every_move() ? 0 : start_of_[depth];
    size_t dead_before[Collection::full] = {};
    GenerationFinder generations(after);
    for (size_t index = kept; index < samples_.size(); index++) {
        Sample sample = samples_[index];
        uint64_t address;
        if (judge.locate(sample, address)) {
            if (is_full || !sample.is_on_loh_or_poh) {
                auto distance = static_cast<int64_t>(address - sample.object.address());
                counts_.survive(sample.object, sample.weight, distance, generations);
            }
            samples_[kept++] = sample;
            continue;
        }
        counts_.die(sample.object, sample.weight);
        for (int young = 0; young < Collection::full; young++) dead_before[young] += index < start_of_[young];
    }
    samples_.shorten(kept);
    for (int young = 0; young < Collection::full; young++) start_of_[young] -= dead_before[young];
    if (!is_background) {
        if (depth > 0) start_of_[1] = start_of_[0];
        start_of_[0] = kept;
    }
    counts_.finish_collection(is_full, figures);
    if (!is_full) return;
    census_.restart();
    for (const Sample& sample : samples_) {
        census_.add(sample.object.counter(), generations.generation_at(sample.object.address()),
                    sample.weight);
    }
}

void SampledObjects::restart_peaks() {
    Locked locked(lock_);
    counts_.restart_peaks();
}

void SampledObjects::report(Changes& changes) {
    Locked locked(lock_);
    counts_.report(changes);
    census_.report(changes);
}

}  // namespace mxt

#include "profiler_native/coreclr/gc_tracker.h"

#include <algorithm>
#include <iterator>

#include "profiler_native/coreclr/gc_events.h"
#include "profiler_native/model/losses.h"
#include "profiler_native/model/thread_flags.h"

// A blocking GC sends: start, ranges of survivors, end, restart, all in one pause. A background GC sends its
// ranges in a pause of their own, and its end at any time after. The start event's type field is no guide to
// which of the two follows.

namespace mxt {

void GcTracker::read_generations(GenerationMap& map) {
    Untracked untracked;
    uint32_t count = 0;
    map.clear();
    while (runtime->generation_bounds(static_cast<uint32_t>(bounds_.size()), &count, bounds_.begin()) >= 0 &&
           count > bounds_.size()) {
        if (!bounds_.resize(count)) return count_loss(Loss::collections_not_followed);
    }
    for (uint32_t index = 0; index < std::min<size_t>(count, bounds_.size()); index++) {
        const GenerationBounds& range = bounds_[index];
        // The runtime lists a generation's first range first. It may unmap the later ones.
        auto landmark = static_cast<size_t>(range.generation - Collection::full);
        if (landmark < std::size(gc_landmarks) && !gc_landmarks[landmark].load(relaxed))
            gc_landmarks[landmark].store(range.start, relaxed);
        map.add({range.start, uint64_t{range.start} + std::max(range.length, range.reserved_length),
                 range.generation});
    }
    map.sort();
}

void GcTracker::add_ranges(Payload payload, bool moved) {
    payload.skip(sizeof(uint32_t));
    auto count = payload.read<uint32_t>();
    payload.skip(sizeof(uint16_t));
    Locked locked(collection_.lock);
    while (count-- && !payload.at_end()) {
        uint64_t start = payload.read<uintptr_t>();
        uint64_t destination = moved ? payload.read<uintptr_t>() : start;
        collection_.add_survivors(start, payload.read<uint64_t>(), destination);
    }
}

void GcTracker::judge(uint32_t depth, bool is_background) {
    int generation = static_cast<int>(std::min<uint32_t>(depth, Collection::full));
    if (!collection_.close(generation)) count_loss(Loss::collections_not_followed);
    if (!is_background) collection_.figures = history_.take();
    read_generations(generations_after_);
    objects_.judge(collection_, generation, is_background, generations_after_);
    collection_.clear();
    counts_[generation].fetch_add(1, relaxed);
    observer_.on_gc_judged();
}

void GcTracker::handle_event(uint32_t id, Payload payload) {
    history_.handle_event(id, payload);
    recorder_.handle_event(id, payload);
    switch (id) {
        case gc_event::started:
            started_in_this_pause_.store(payload.read<uint32_t>());
            unfinished_.fetch_add(1);
            awaits_start_event_.store(false);
            have_events_begun_.store(true);
            observer_.on_gc_started();
            break;
        case gc_event::surviving_ranges:
        case gc_event::moved_ranges:
            add_ranges(payload, id == gc_event::moved_ranges);
            break;
        case gc_event::ended:
            if (payload.read<uint32_t>() == started_in_this_pause_.load()) judge(payload.read<uint32_t>());
            // An attached profiler can see the end of a GC and not its start.
            if (unfinished_.load() > 0) unfinished_.fetch_sub(1);
            break;
        case gc_event::suspending:
            // Weak handles are cleared in that pause, and without the ranges nothing else marks it.
            ends_background_marking_.store(payload.read<uint32_t>() == gc_event::suspension_for_collector &&
                                           unfinished_.load() > 0);
            break;
        case gc_event::restarting:
            started_in_this_pause_.store(0);
            if (unfinished_.load() > 0) objects_.expect_reused_addresses();
            if (needs_survivors() ? collection_.has_survivors() : ends_background_marking_.exchange(false))
                judge(Collection::full, true);
            break;
    }
}

void GcTracker::on_started() {
    // After an attach, GCs are announced for a moment before the events begin. Nothing is followed yet.
    if (awaits_start_event_.exchange(true) && have_events_begun_.load())
        count_loss(Loss::collections_not_followed);
    if (needs_survivors()) read_generations(collection_.generations);
}

void GcTracker::report(Changes& changes) {
    recorder_.report(changes);
    constexpr const char* names[] = {"gc.gen0", "gc.gen1", "gc.gen2"};
    for (int generation = 0; generation <= Collection::full; generation++) {
        changes.gauge(names[generation], counts_[generation].load(relaxed));
    }
}

}  // namespace mxt

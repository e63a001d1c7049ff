#include "profiler_native/coreclr/heap_history.h"

#include <algorithm>
#include <utility>

#include "profiler_native/coreclr/gc_events.h"
#include "profiler_native/model/facts.h"
#include "shadowstack/clr_internals/filler.h"

// What was allocated between two GCs is the objects before the second, less those after the first. A
// background GC frees objects while the program allocates others, so a stretch that it overlaps tells
// nothing. Nor does one in which server GC changes its number of heaps, which can make free space count as
// objects.

namespace mxt {
namespace {

// One row of GCPerHeapHistory, for each of gen0, gen1, gen2, the LOH and the POH.
struct Generation {
    struct Space {
        uintptr_t size;
        uintptr_t free_list;
        uintptr_t free_objects;

        int64_t objects() const { return static_cast<int64_t>(uint64_t{size} - free_list - free_objects); }
    };

    Space before;
    Space after;
    uintptr_t promoted_in, pinned_survivors, other_survivors, budget;
};

std::atomic<int64_t> running_threads{0};
std::atomic<int64_t> ended_threads{0};  // Since the figures were last taken.

}  // namespace

void count_managed_thread(bool has_started) {
    running_threads.fetch_add(has_started ? 1 : -1, relaxed);
    if (!has_started) ended_threads.fetch_add(1, relaxed);
}

void HeapHistory::handle_event(uint32_t id, Payload payload) {
    if (id == gc_event::started) start_gc(payload);
    if (id == gc_event::global_heap_history) start_heaps(payload);
    if (id == gc_event::per_heap_history) add_heap(payload);
}

void HeapHistory::start_gc(Payload payload) {
    constexpr uint32_t foreground = 2;
    payload.skip(3 * sizeof(uint32_t));  // Its number, generation and reason.
    is_beside_background_gc_ = payload.read<uint32_t>() == foreground;
    figures_ = {};
}

void HeapHistory::start_heaps(Payload payload) {
    constexpr uint32_t concurrent = 1, compaction = 2;
    next_gen0_budget_ = payload.read<int64_t>();
    gen0_before_ = 0;
    uint32_t heaps = payload.read<uint32_t>();
    uint32_t generation = payload.read<uint32_t>();
    payload.skip(2 * sizeof(uint32_t));  // A count of reductions, and the reason.
    uint32_t mechanisms = payload.read<uint32_t>();
    is_reading_background_ = mechanisms & concurrent;
    is_disturbed_ |= is_reading_background_ || (heaps_ && heaps != heaps_);
    heaps_ = heaps_left_ = heaps;
    figures_ = {};
    Outcome& outcome = outcomes_[is_reading_background_] = {};
    outcome.is_full = generation == 2;
    outcome.is_compacting = mechanisms & compaction;
}

void HeapHistory::add_heap(Payload payload) {
    if (!heaps_left_) return;
    Outcome& outcome = outcomes_[is_reading_background_];
    payload.skip(sizeof(uint16_t) + 6 * sizeof(uintptr_t) + sizeof(uint32_t));  // Where gen2 found room.
    // Why this generation was chosen: gen_to_condemn_tuning in the runtime's gcrecord.h.
    constexpr uint32_t generation_by_budget_shift = 4, high_memory_load = 1 << 2 | 1 << 3;
    constexpr uint32_t gen2_over_budget = 1 << 11;  // Noticed when a gen1 GC was due for another reason.
    outcome.has_used_up_full_budget |= (payload.read<uint32_t>() >> generation_by_budget_shift & 3) >= 2;
    auto conditions = payload.read<uint32_t>();
    outcome.has_used_up_full_budget |= (conditions & gen2_over_budget) != 0;
    outcome.is_memory_load_high |= (conditions & high_memory_load) != 0;
    payload.skip(3 * sizeof(uint32_t) +
                 sizeof(uintptr_t));  // Why it compacted or grew, and which heap it is.
    uint32_t generations = payload.read<uint32_t>();
    uint32_t number = 0;
    for (; number < std::min<uint32_t>(generations, GcSizes::generations) && !payload.at_end(); number++) {
        auto generation = payload.read<Generation>();
        if (number == 0) gen0_before_ += generation.before.objects();
        figures_.objects_before += generation.before.objects();
        figures_.objects_after += generation.after.objects();
        figures_.size_after += static_cast<int64_t>(generation.after.size);
        if (number == 0) figures_.budget += static_cast<int64_t>(generation.budget);
        if (number > 2)
            figures_.large_gaps += static_cast<int64_t>(generation.after.size) - generation.after.objects();
        outcome.sizes.before += static_cast<int64_t>(generation.before.size);
        outcome.sizes.after[number] += static_cast<int64_t>(generation.after.size);
        outcome.sizes.survived +=
            static_cast<int64_t>(generation.pinned_survivors + generation.other_survivors);
        outcome.objects_before[number] += generation.before.objects();
        outcome.objects_after[number] += generation.after.objects();
        outcome.budgets[number] += static_cast<int64_t>(generation.budget);
    }
    if (!generations || number != generations || !payload.at_end()) {
        heaps_left_ = 0;
        return add_notice("no-audit",
                          "This runtime's GC events have an unknown layout, so the trace could not be "
                          "checked against the runtime's own figures.");
    }
    if (--heaps_left_) return;
    figures_.are_known = !is_beside_background_gc_ && !is_reading_background_;
    background_gcs_ += is_reading_background_;
    if (!outcome.is_full) return;
    figures_.survivors = outcome.sizes.survived;
    outcome.escalation = escalation_of(outcome);
    last_full_ = outcome;
}

Escalation HeapHistory::escalation_of(const Outcome& outcome) const {
    if (!outcome.has_used_up_full_budget)
        return outcome.is_memory_load_high ? Escalation::memory_load : Escalation::other;
    // Until a full GC has been seen, the budgets are taken to be those with which the runtime starts.
    auto used_share = [&](int generation, int64_t least_budget) {
        return static_cast<double>(outcome.objects_before[generation] -
                                   last_full_.objects_after[generation]) /
               static_cast<double>(std::max(last_full_.budgets[generation], least_budget * heaps_));
    };
    constexpr int64_t least_for_gen2 = 256 << 10, least_for_loh = 3 << 20;
    double large = std::max(used_share(3, least_for_loh), used_share(4, least_for_loh));
    // The budget runs out on one heap, so with several their sum can be far from used up.
    bool is_for_large = large >= 1.0 / (2 * heaps_) && large >= std::min(used_share(2, least_for_gen2), 1.0);
    return is_for_large ? Escalation::large_objects : Escalation::promotion;
}

void HeapHistory::describe(GcRecord& gc, bool is_background) const {
    constexpr uint8_t small_allocation = 0;
    const Outcome& outcome = outcomes_[is_background];
    gc.sizes = outcome.sizes;
    if (outcome.is_compacting && !is_background) gc.kind.flags |= GcKind::compacting;
    if (gc.kind.reason == small_allocation) gc.kind.escalation = outcome.escalation;
}

HeapFigures HeapHistory::take() {
    HeapFigures taken = std::exchange(figures_, {});
    int64_t ended = ended_threads.exchange(0, relaxed);
    // An attached profiler has not been told of the threads that were there before it.
    int64_t threads = is_attached_ ? INT32_MAX : running_threads.load(relaxed) + ended;
    int64_t budget = std::exchange(gen0_budget_, next_gen0_budget_);
    taken.filler_before =
        filler_of_ended_threads(ended) + filler_of_small_contexts(gen0_before_, budget, threads);
    taken.follow_last = !std::exchange(is_disturbed_, false);
    return taken;
}

}  // namespace mxt

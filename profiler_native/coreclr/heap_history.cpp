#include "profiler_native/coreclr/heap_history.h"

#include <utility>

#include "profiler_native/model/facts.h"
#include "shadowstack/clr_internals/filler.h"

// What was allocated between two GCs is the objects before the second, less those after the first. A
// background GC frees objects while the program allocates others, so a stretch that it overlaps tells
// nothing. Nor does one in which server GC changes its number of heaps, which can make free space count as
// objects.

namespace mxt {
namespace {

enum Event : uint32_t { gc_start = 1, per_heap_history = 204, global_heap_history = 205 };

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
    if (id == gc_start) start_gc(payload);
    if (id == global_heap_history) start_heaps(payload);
    if (id == per_heap_history) add_heap(payload);
}

void HeapHistory::start_gc(Payload payload) {
    constexpr uint32_t foreground = 2;
    payload.skip(3 * sizeof(uint32_t));  // Its number, generation and reason.
    is_beside_background_gc_ = payload.read<uint32_t>() == foreground;
    figures_ = {};
}

void HeapHistory::start_heaps(Payload payload) {
    constexpr uint32_t concurrent = 1;
    next_gen0_budget_ = payload.read<int64_t>();
    gen0_before_ = 0;
    uint32_t heaps = payload.read<uint32_t>();
    payload.skip(3 * sizeof(uint32_t));  // The generation, a count of reductions, and the reason.
    bool is_background = payload.read<uint32_t>() & concurrent;
    is_disturbed_ |= is_background || (heaps_ && heaps != heaps_);
    heaps_ = heaps;
    heaps_left_ = is_background ? 0 : heaps;
    figures_ = {};
}

void HeapHistory::add_heap(Payload payload) {
    if (!heaps_left_) return;
    // The runtime's instance, and how the GC made its decisions.
    payload.skip(sizeof(uint16_t) + 7 * sizeof(uintptr_t) + 6 * sizeof(uint32_t));
    uint32_t generations = payload.read<uint32_t>();
    uint32_t number = 0;
    for (; number < generations && !payload.at_end(); number++) {
        auto generation = payload.read<Generation>();
        if (number == 0) gen0_before_ += generation.before.objects();
        figures_.objects_before += generation.before.objects();
        figures_.objects_after += generation.after.objects();
        figures_.size_after += static_cast<int64_t>(generation.after.size);
    }
    if (!generations || number != generations || !payload.at_end()) {
        heaps_left_ = 0;
        return add_notice("no-audit",
                          "This runtime's GC events have an unknown layout, so the trace could not be "
                          "checked against the runtime's own figures.");
    }
    figures_.are_known = --heaps_left_ == 0 && !is_beside_background_gc_;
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

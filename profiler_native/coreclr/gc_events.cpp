#include "profiler_native/coreclr/gc_events.h"

#include <algorithm>

#include "profiler_native/coreclr/heap_graph/heap_graph.h"
#include "profiler_native/coreclr/sampled_allocations.h"
#include "profiler_native/heaps/managed/managed_heap.h"
#include "profiler_native/model/losses.h"
#include "profiler_native/model/options.h"
#include "profiler_native/model/own_thread.h"
#include "profiler_native/model/switches.h"
#include "profiler_native/session/signals.h"
#include "profiler_native/session/writer.h"

// A blocking collection sends: start, ranges, end, restart, all in one pause. A background collection sends
// its ranges in a pause of their own, and its end at any time after. The start event's type field is no
// guide to which one follows.

namespace mxt {
namespace {

enum Event : uint32_t {
    started = 1,
    ended = 2,
    restarting = 7,
    suspending = 9,
    surviving_ranges = 21,
    moved_ranges = 22
};

constexpr uint32_t for_collector = 6;  // Suspends for a background collection, or to change the heap count.

// Apart from the ranges and a background collection's end, events come from one thread at a time.
Collection collection;
GenerationMap generations_after;
std::atomic<uint32_t> started_in_this_pause{0};
std::atomic<int> unfinished{0};
std::atomic<bool> ends_background_marking{false};
std::atomic<bool> awaits_start_event{false};
std::atomic<int64_t> collections[Collection::full + 1];

void read_generations(GenerationMap& map) {
    static Vector<GenerationBounds> bounds;
    Untracked untracked;
    uint32_t count = 0;
    map.clear();
    while (runtime->generation_bounds(static_cast<uint32_t>(bounds.size()), &count, bounds.begin()) >= 0 &&
           count > bounds.size()) {
        if (!bounds.resize(count)) return count_loss(Loss::collections_not_followed);
    }
    for (uint32_t index = 0; index < std::min<size_t>(count, bounds.size()); index++) {
        const GenerationBounds& range = bounds[index];
        map.add({range.start, uint64_t{range.start} + std::max(range.length, range.reserved_length),
                 range.generation});
    }
    map.sort();
}

void add_ranges(Payload payload, bool moved) {
    payload.skip(sizeof(uint32_t));
    auto count = payload.read<uint32_t>();
    payload.skip(sizeof(uint16_t));
    Locked locked(collection.lock);
    while (count-- && !payload.at_end()) {
        uint64_t start = payload.read<uintptr_t>();
        uint64_t destination = moved ? payload.read<uintptr_t>() : start;
        collection.add_survivors(start, payload.read<uint64_t>(), destination);
    }
}

void apply(uint32_t depth, bool is_background = false) {
    int generation = static_cast<int>(std::min<uint32_t>(depth, Collection::full));
    if (!collection.close(generation)) count_loss(Loss::collections_not_followed);
    if (collection.is_full()) read_generations(generations_after);
    if (options.samples_objects()) {
        judge_samples(collection, generation, is_background, generations_after);
    } else {
        managed_heap.accept(collection, generations_after);
        wake_writer();
    }
    collection.clear();
    collections[generation].fetch_add(1, relaxed);
}

FutexCounter collections_asked;
FutexCounter collections_done;
std::atomic<Result> collection_result{ok};
std::atomic<bool> wants_graph{false};

// ForceGC needs a thread that has never run managed code and is in no callback.
constexpr OwnThread collector_thread{"mixedtrace gc", [] {
                                         collection_result.store(wants_graph.load()
                                                                     ? force_collection_with_graph()
                                                                     : runtime->force_collection());
                                         collections_done.advance();
                                     }};

}  // namespace

void note_collection_started() {
    if (awaits_start_event.exchange(true)) {
        // Before .NET 10, SIGTERM stops the events unannounced, and the program's exit handlers run on.
        has_been_asked_to_stop() ? switch_off() : count_loss(Loss::collections_not_followed);
    }
    read_generations(collection.generations);
}

void handle_gc_event(uint32_t id, Payload payload) {
    switch (id) {
        case started:
            started_in_this_pause.store(payload.read<uint32_t>());
            unfinished.fetch_add(1);
            awaits_start_event.store(false);
            break;
        case surviving_ranges:
        case moved_ranges:
            add_ranges(payload, id == moved_ranges);
            break;
        case ended:
            if (payload.read<uint32_t>() == started_in_this_pause.load()) apply(payload.read<uint32_t>());
            // An attached profiler can see the end of a collection and not its start.
            if (unfinished.load() > 0) unfinished.fetch_sub(1);
            break;
        case suspending:
            // Weak handles are cleared in that pause, and without the ranges nothing else marks it.
            ends_background_marking.store(payload.read<uint32_t>() == for_collector && unfinished.load() > 0);
            break;
        case restarting:
            started_in_this_pause.store(0);
            // Background sweeping reuses addresses. Logs cannot tell which of two objects came first, and a
            // dead one must not pass for the survivor in its place.
            if (unfinished.load() > 0) managed_heap.settle_logs();
            if (samples_have_handles() ? ends_background_marking.exchange(false) : collection.has_survivors())
                apply(Collection::full, true);
            break;
    }
}

void report_collections(Changes& changes) {
    constexpr const char* names[] = {"gc.gen0", "gc.gen1", "gc.gen2"};
    for (int generation = 0; generation <= Collection::full; generation++) {
        changes.gauge(names[generation], collections[generation].load(relaxed));
    }
}

void forget_collections() {
    collection.clear();
    started_in_this_pause.store(0);
    unfinished.store(0);
    ends_background_marking.store(false);
    awaits_start_event.store(false);
    for (auto& count : collections) count.store(0, relaxed);
}

bool collect_garbage(uint64_t patience, bool takes_graph) {
    wants_graph.store(takes_graph && options.heap_graph);
    uint32_t number = collections_asked.advance();
    if (collector_thread.start() != 0) {
        collections_done.advance();
        return false;
    }
    return collections_done.wait_for(number, patience) && collection_result.load() == ok;
}

}  // namespace mxt

// All that one thread needs to count an allocation without touching what other threads write.
#pragma once

#include "profiler_native/heaps/managed/object_log.h"
#include "profiler_native/heaps/native/tallies.h"
#include "profiler_native/model/sampling.h"
#include "profiler_native/model/switches.h"
#include "shadowstack/walker.h"

namespace mxt {

// A recent answer to "which counter?".
struct RecentCounter {
    struct Key {
        uintptr_t source;  // The class of an object, or the address that called malloc.
        uint64_t place;    // The node, the context and the size class.

        MXT_INLINE Key(uintptr_t from, NodeId node, ContextId context, uint64_t size)
            : source(from),
              place(static_cast<uint64_t>(node) << 32 | static_cast<uint32_t>(context) << 6 |
                    size_class_of(size)) {}
        MXT_INLINE bool operator==(const Key& other) const {
            return source == other.source && place == other.place;
        }
    };

    Key key;
    CounterId counter;
};

struct RecentDetail {
    uintptr_t source;
    uint32_t detail;
};

// Starts as zeroed memory. An ended thread's state, with its tallies and its log, goes to a new thread.
struct ThreadState {
    static constexpr unsigned recent_bits = 10;
    static constexpr unsigned recent_detail_bits = 9;

    // The settings as of `generation`.
    uint32_t generation;
    uint32_t code_generation_seen;
    bool paused;
    bool is_finalizer;
    bool counts_objects;
    uint32_t sample_interval;
    StringId name;
    StringId label;
    ContextId object_context;
    ContextId native_context;

    uint32_t gap_interval;  // The mean that the running sampling gap was drawn with; 0 if none is running.
    uintptr_t next_object;  // Where the next object lies if it follows the last one.
    uintptr_t last_malloc;
    int64_t gap_after_last_malloc;
    ObjectLog* log;
    Random random;
    Vector<uintptr_t> snapshot;  // Room for the runtime's own walk.
    class ChainFinder* chains;   // Null until the thread has run a task.

    ThreadTallies tallies;
    RecentCounter recent[1 << recent_bits];
    RecentDetail recent_details[1 << recent_detail_bits];
    Walker walker;

    MXT_INLINE bool is_current() const {
        return generation == switches.generation.load(relaxed) &&
               code_generation_seen == code_generation.load(relaxed);
    }

    // `find_detail()` gives the counter's type or module, and is called only if the answer is not at hand.
    template <class FindDetail>
    MXT_INLINE CounterId counter_for(Heap heap, ContextId context, NodeId node, uintptr_t source,
                                     uint64_t size, FindDetail find_detail) {
        RecentCounter::Key key(source, node, context, size);
        // The node is known last, so the rest is hashed without it.
        size_t index =
            ((mix(source + size_class_of(size)) >> (64 - recent_bits)) + static_cast<uint32_t>(node)) %
            (1 << recent_bits);
        RecentCounter& known = recent[index];
        if (MXT_UNLIKELY(!(known.key == key))) {
            RecentDetail& of_source = recent_details[mix(source) >> (64 - recent_detail_bits)];
            if (of_source.source != source) of_source = {source, find_detail()};
            known = {key, counter_of({node, of_source.detail, context, heap, size_class_of(size)})};
        }
        return known.counter;
    }

    // Copies the settings again. After a change of `label`, the contexts are enough.
    void refresh();
    void refresh_contexts();
};

ThreadState* prepare_thread_state();

// Null when memory is refused. Call it while holding a ReentryGuard.
MXT_INLINE ThreadState* current_thread_state() {
    ThreadState* state = this_thread.state;
    return MXT_LIKELY(state && state->is_current()) ? state : prepare_thread_state();
}

}  // namespace mxt

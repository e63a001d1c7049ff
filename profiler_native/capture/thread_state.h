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
    bool wants_site;
};

struct RecentDetail {
    uintptr_t source;
    uint32_t detail;
};

// Starts as zeroed memory. An ended thread's state, with its tallies and its log, goes to a new thread.
struct ThreadState {
    static constexpr unsigned recent_bits = 10;
    static constexpr unsigned recent_detail_bits = 7;

    // The settings as of `generation`.
    uint32_t generation;
    uint32_t code_generation_seen;
    bool paused;
    bool native_frames;
    bool hooks;
    bool is_finalizer;
    bool takes_shortcut;  // The default mode, with nothing else to do for an object.
    uint32_t sample_interval;
    StringId name;
    StringId label;
    ContextId object_context;
    ContextId native_context;

    bool exception_seen;  // The shadow stack may hold frames that an exception has removed.
    bool unwinding;       // And no handler has been entered since, which would have popped them.
    uint32_t until_site_probe;
    uint32_t gap_interval;  // The mean that the running sampling gap was drawn with; 0 if none is running.
    uintptr_t next_object;  // Where the next object lies if it follows the last one.
    uintptr_t last_malloc;
    int64_t gap_after_last_malloc;
    ObjectLog* log;
    Random random;
    Vector<uintptr_t> snapshot;  // Room for the runtime's own walk.

    ThreadTallies tallies;
    RecentCounter recent[1 << recent_bits];
    RecentDetail recent_details[1 << recent_detail_bits];
    Walker walker;

    // The stack of an allocation made from `from`.
    MXT_INLINE NodeId locate(const Registers& from) {
        if (MXT_UNLIKELY(!hooks)) return walker.unwound(from, native_frames);
        if (MXT_UNLIKELY(native_frames)) return walker.interleaved(from, mxt_shadow_stack);
        return mxt_shadow_stack.node();
    }

    // The same for a managed object, without the runtime's own frames below the allocating method.
    MXT_INLINE NodeId locate_object(const Registers& from) {
        if (MXT_UNLIKELY(!hooks)) return walker.unwound_to_method(from, native_frames);
        if (MXT_UNLIKELY(native_frames)) return walker.interleaved_to_method(from, mxt_shadow_stack);
        return mxt_shadow_stack.node();
    }

    MXT_INLINE RecentCounter& recent_for(const RecentCounter::Key& key) {
        return recent[mix(key.source ^ key.place) >> (64 - recent_bits)];
    }

    MXT_INLINE bool is_current() const {
        return generation == switches.generation.load(relaxed) &&
               code_generation_seen == code_generation.load(relaxed);
    }

    // `find_detail()` gives the counter's type or module, and is called only if the answer is not at hand.
    template <class FindDetail>
    MXT_INLINE CounterId counter_for(Heap heap, ContextId context, NodeId node, uintptr_t source,
                                     uint64_t size, const Registers& from, FindDetail find_detail) {
        RecentCounter::Key key(source, node, context, size);
        RecentCounter& known = recent_for(key);
        if (MXT_UNLIKELY(!(known.key == key))) {
            RecentDetail& of_source = recent_details[mix(source) >> (64 - recent_detail_bits)];
            if (of_source.source != source) of_source = {source, find_detail()};
            known = {key, counter_of({node, of_source.detail, context, heap, size_class_of(size)}), hooks};
        }
        if (MXT_UNLIKELY(known.wants_site | (--until_site_probe == 0))) probe_site(known, from);
        return known.counter;
    }

    // Copies the settings again. After a change of `label`, the contexts are enough.
    void refresh();
    void refresh_contexts();

private:
    void probe_site(RecentCounter& known, const Registers& from);
};

ThreadState* prepare_thread_state();

// Null when memory is refused. Call it while holding a ReentryGuard.
MXT_INLINE ThreadState* current_thread_state() {
    ThreadState* state = this_thread.state;
    return MXT_LIKELY(state && state->is_current()) ? state : prepare_thread_state();
}

}  // namespace mxt

// The stacks from which a thread allocates most often. Testing a few slots finds them again without a walk.
#pragma once

#include "shadowstack/last_walk.h"

namespace mxt {

// One per thread. It starts as zeroed memory.
class FrequentStacks {
public:
    // The slots of a stack reach to the outermost frame, or to an entry of the shadow stack.
    static constexpr size_t most_slots = 64;

    void clear();

    // `hint` is anything that tends to differ between stacks, such as the class that is allocated.
    MXT_INLINE bool find(const Registers& from, uintptr_t hint, const LastWalk& last_walk, NodeId& node) {
        if (MXT_UNLIKELY(walks_to_rest_)) return false;
        uint32_t place = first_[bucket_of(from, hint)];
        for (unsigned tried = 0; place && tried < most_tries; tried++) {
            const Stack& stack = stack_at(place);
            if (MXT_LIKELY(stack.is_running(from, last_walk))) {
                found_++;
                node = stack.node;
                return true;
            }
            place = stack.next;
        }
        return false;
    }

    // Call this when `find` has failed. Tells whether this stack is worth adding.
    MXT_INLINE bool count_miss() {
        if (walks_to_rest_) return walks_to_rest_--, false;
        if (MXT_UNLIKELY(++missed_ == misses_per_review)) review();
        return missed_ % misses_per_addition == 0;
    }

    // Adds the stack in `last_walk`, whose innermost frame is where `find` starts. `entry` can be the bottom.
    void add(uintptr_t hint, const LastWalk& last_walk, const ShadowEntry& entry, Stepper& stepper);

private:
    static constexpr unsigned bucket_bits = 11;
    static constexpr unsigned most_tries = 6;
    static constexpr uint32_t misses_per_addition = 7;  // So rare stacks seldom get in.
    static constexpr uint32_t misses_per_review = 8192;

    // The low half of a return address or a frame pointer is enough to tell it from another in the same slot.
    struct SlotGroup {
        static constexpr size_t size = 4;

        MXT_INLINE uint32_t value(uintptr_t sp, size_t index) const {
            return static_cast<uint32_t>(load<uintptr_t>(sp + words[index] * sizeof sp));
        }
        MXT_INLINE bool is_same(uintptr_t sp) const {
            auto change = [&](size_t index) { return value(sp, index) ^ values[index]; };
            return !(change(0) | change(1) | change(2) | change(3));
        }
        MXT_INLINE bool is_in_range(uintptr_t sp) const {
            auto room = [&](size_t index) {
                return int64_t{ranges[index]} - (value(sp, index) - values[index]);
            };
            return (room(0) | room(1) | room(2) | room(3)) >= 0;
        }

        void set(size_t index, uintptr_t word, uintptr_t least, uint16_t range) {
            words[index] = static_cast<uint16_t>(word);
            values[index] = static_cast<uint32_t>(least);
            ranges[index] = range;
        }

        uint16_t words[size];  // From the stack pointer.
        uint32_t values[size];
        uint16_t ranges[size];  // How far above its value a slot may be. A call without a line can be any.
    };

    // Its groups of slots follow it, innermost first.
    struct alignas(8) Stack {
        MXT_INLINE bool is_running(const Registers& from, const LastWalk& last_walk) const {
            if (!is_same_frame(start, from, depends_on_fp)) return false;
            const auto* group = reinterpret_cast<const SlotGroup*>(this + 1);
            const SlotGroup* end = group + group_count;
            if (MXT_UNLIKELY(has_ranges)) {
                while (group != end && group->is_in_range(from.sp)) group++;
            } else {
                while (group != end && group->is_same(from.sp)) group++;
            }
            if (group != end) return false;
            if (!entry_depth) return true;
            const ShadowStack& shadow = mxt_shadow_stack;
            if (entry_depth > shadow.depth()) return false;
            const ShadowEntry& entry = shadow.bottom[entry_depth];
            return entry.caller_sp == entry_sp && last_walk.has_callers_of(entry) &&
                   last_walk[entry.callers - 1].node == entry_node;
        }

        Registers start;
        uintptr_t entry_sp;
        uint32_t entry_depth;  // 0 if the slots reach to the outermost frame.
        NodeId entry_node;
        NodeId node;
        uint16_t next;
        uint8_t group_count;
        bool depends_on_fp : 1;
        bool has_ranges : 1;
    };

    MXT_INLINE static size_t bucket_of(const Registers& from, uintptr_t hint) {
        return mix(from.sp + (hint << 12)) >> (64 - bucket_bits);
    }

    // A place counts words of `storage_` from 1.
    Stack& stack_at(size_t place) const { return reinterpret_cast<Stack&>(storage_[place - 1]); }

    void review();
    static void allow_any_recursive_call(Stack& stack, const LastWalk& last_walk, uint32_t outermost,
                                         Stepper& stepper);

    uint32_t walks_to_rest_;
    uint32_t missed_;
    uint64_t found_;
    Vector<uint64_t, Use::tables> storage_;
    uint16_t first_[1 << bucket_bits];
};

}  // namespace mxt

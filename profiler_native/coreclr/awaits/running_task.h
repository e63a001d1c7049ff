// Finds the task or box that a frame is running.
//
// A resumed MoveNext and the methods that run a task all need their `this` in an exception handler, so the
// JIT keeps it in the frame, where the GC updates it. The slot is searched for once at each return address.
#pragma once

#include "profiler_native/coreclr/awaits/heap_reader.h"
#include "profiler_native/coreclr/awaits/roles.h"

namespace mxt {

// Where a frame keeps its `this`, packed into one word that threads share. A slot can hold the right value by
// chance, left over from an earlier call. So all such slots are kept, and believed only while they agree.
class Recipe {
public:
    static constexpr unsigned slot_bits = 12;
    static constexpr uintptr_t last_slot = (1 << slot_bits) - 1;

    explicit Recipe(uint64_t bits = 0) : bits_(bits) {}
    static Recipe with_offset(uintptr_t offset) {
        return Recipe(uint64_t{offset / sizeof offset} << all_slot_bits);
    }

    uint64_t bits() const { return bits_; }

    // A machine's builder refers to its box, at this offset from `this`. A dispatcher has its next
    // continuation this far below its caller's stack pointer.
    uintptr_t offset() const { return static_cast<uintptr_t>(bits_ >> all_slot_bits) * sizeof(uintptr_t); }

    // Slots count words down from the caller's stack pointer, from 1. The list ends with 0.
    uintptr_t slot(unsigned index) const {
        return index < most_slots ? bits_ >> (index * slot_bits) & last_slot : 0;
    }

    void add(uintptr_t place) {
        unsigned count = 0;
        while (slot(count)) count++;
        if (count < most_slots) bits_ |= uint64_t{place} << (count * slot_bits);
    }

private:
    static constexpr unsigned most_slots = 4;
    static constexpr unsigned all_slot_bits = most_slots * slot_bits;

    uint64_t bits_;
};

// A frame of the current thread.
struct RunningFrame {
    FrameFacts* facts;
    uintptr_t sp;
    uintptr_t caller_sp;

    Role role() const { return facts->role.load(relaxed); }
    Recipe recipe() const { return Recipe(facts->recipe.load(relaxed)); }
    uintptr_t value_in(uintptr_t slot) const { return load<uintptr_t>(caller_sp - slot * sizeof slot); }

    // 0 unless all the slots have one value.
    MXT_INLINE uintptr_t agreed_value(Recipe slots) const {
        uintptr_t value = slots.slot(0) ? value_in(slots.slot(0)) : 0;
        for (unsigned index = 1; slots.slot(index); index++) {
            if (value_in(slots.slot(index)) != value) return 0;
        }
        return value;
    }

    // The continuation that awaits the runtime async method which this frame has resumed, or 0.
    uintptr_t next_continuation() const {
        uintptr_t offset = role() == Role::dispatcher ? recipe().offset() : 0;
        return offset ? load<uintptr_t>(caller_sp - offset) : 0;
    }

    // Its `this`, or 0 if that is not known without a search.
    MXT_INLINE uintptr_t self() const { return agreed_value(recipe()); }
};

struct RunningTask {
    uintptr_t self;  // The frame's `this`.
    uintptr_t object;
    const Shape* shape;  // Null if none was found.
};

// A task in its running state is no leftover, so all that it refers to can be read. No GC may be running.
bool is_surely_alive(const RunningTask& task);

// A search must not overlap a GC, which leaves the frame and the heap at odds for a while.
RunningTask find_running_task(const RunningFrame& frame, const RuntimeAccess& access, bool may_search);

}  // namespace mxt

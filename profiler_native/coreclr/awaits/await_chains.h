// Gives a resumed async method, or a task's delegate, the callers that it would have if nothing had
// suspended.
#pragma once

#include "profiler_native/capture/logical_stacks.h"
#include "profiler_native/coreclr/com.h"

namespace mxt {

// A recording that sees every object starts looking at stacks when the first task is made.
void start_await_chains(bool sees_every_object);

// The runtime's threads are suspended, or are about to go on.
void note_objects_can_move(bool can_move);

// Call this in the callback for a class's first object, on each thread.
void note_class_of_new_object(RuntimeId type);

// Has a mark for every class of tasks, and for the few other classes that share a place with one.
class TaskClassFilter {
public:
    void add(RuntimeId type) { marks_[index_of(type)].store(true, relaxed); }
    MXT_INLINE bool may_hold(RuntimeId type) const { return marks_[index_of(type)].load(relaxed); }

private:
    static constexpr unsigned bits = 14;

    // Method tables are over 64 bytes long, and those of one assembly lie together.
    static size_t index_of(RuntimeId type) { return (type >> 6) % (1 << bits); }

    std::atomic<bool> marks_[1 << bits] = {};
};

inline TaskClassFilter task_classes;

// For a new object that passes the filter: if it is a task, notes its callers in it.
void note_new_task(ThreadState& state, RuntimeId object, RuntimeId type, NodeId logical);

}  // namespace mxt

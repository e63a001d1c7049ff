// Puts the callers of a resumed async method in the place of whatever resumed it. The work is done in
// coreclr/awaits/, which a program that uses no tasks never enters.
#pragma once

#include "shadowstack/arch/registers.h"
#include "shadowstack/tree/call_tree.h"

namespace mxt {

struct ThreadState;

// Where a stack is taken, which decides what is safe there.
enum class Origin : uint8_t {
    callback,     // The runtime is reporting an object, so no GC can run.
    native_call,  // In malloc or mmap.
    allocator,    // In an mmap that malloc has called, with its locks held.
};

using LogicalStackFinder = NodeId(ThreadState& state, NodeId physical, const Registers& from, Origin origin);
inline std::atomic<LogicalStackFinder*> logical_stack_finder{nullptr};

MXT_INLINE NodeId logical_stack(ThreadState& state, NodeId physical, const Registers& from, Origin origin) {
    LogicalStackFinder* find = logical_stack_finder.load(acquire);
    return MXT_LIKELY(!find) ? physical : find(state, physical, from, origin);
}

}  // namespace mxt

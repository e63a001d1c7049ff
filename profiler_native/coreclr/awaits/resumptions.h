// Finds where a stack was resumed, and builds the stacks that leave out what resumed it.
//
// A logical stack has the callers, then a `resumption` frame, then the thread's frames from the resumed
// method inwards. That one frame stands for the rest of the thread's stack, so a reader can show either.
#pragma once

#include "profiler_native/coreclr/awaits/roles.h"

namespace mxt {

using FrameList = Vector<FrameId, Use::tables>;

// Answers that hold for good. Each is 0 until it is known.
struct NodeFacts {
    std::atomic<NodeId> resumption;
    std::atomic<NodeId> callers_of_new_task;
};

inline constexpr NodeId known_to_be_none{~0u};
inline Slab<NodeFacts> node_facts;

// Null when memory is refused.
MXT_INLINE NodeFacts* facts_of(NodeId node) { return node_facts.ensure(static_cast<uint32_t>(node)); }

// The slow part of resumption_in.
NodeId find_resumption(NodeId physical, const RuntimeAccess& access);

// The innermost node of a physical stack that is a resumed MoveNext, or that runs a task's delegate or
// continuations; else 0.
MXT_INLINE NodeId resumption_in(NodeId physical, const RuntimeAccess& access) {
    const NodeFacts* facts = facts_of(physical);
    NodeId found = MXT_LIKELY(facts) ? facts->resumption.load(relaxed) : known_to_be_none;
    if (MXT_UNLIKELY(found == NodeId{})) found = find_resumption(physical, access);
    return found == known_to_be_none ? NodeId{} : found;
}

// Whether nothing but the class library, such as the thread pool, has called this node.
bool is_called_by_library(NodeId node, const RuntimeAccess& access);

// The stack of callers that are unknown.
NodeId unknown_callers();

// Shortens a stack in which a method already occurs many times, so that an endless async loop cannot grow the
// tree. `identity` is that of the method that will come next.
NodeId without_deep_recursion(NodeId callers, uint32_t identity);

// Builds logical stacks. Each stack shares most of its frames with recent ones, so only the rest are looked
// up. One per thread; it starts as zeroed memory.
class Grafts {
public:
    NodeId graft(NodeId callers, NodeId resumption, NodeId physical, const RuntimeAccess& access);

private:
    struct Known {
        NodeId callers;
        NodeId resumption;
        NodeId physical;
        NodeId logical;
    };

    Known& place_for(NodeId callers, NodeId physical) {
        return known_[mix(static_cast<uint32_t>(physical), static_cast<uint32_t>(callers)) >> (64 - bits)];
    }

    static constexpr unsigned bits = 11;

    Vector<NodeId, Use::tables> inner_;  // Innermost first.
    Known known_[1 << bits];
};

// For the logical stack that allocates a task: the callers of what the task will run, or 0. `identity` is
// that of a box's machine, and 0 for any other task. `scratch` is only room to work in.
NodeId callers_of_new_task(NodeId logical, uint32_t identity, const RuntimeAccess& access,
                           FrameList& scratch);

}  // namespace mxt

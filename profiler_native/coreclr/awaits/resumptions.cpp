#include "profiler_native/coreclr/awaits/resumptions.h"

namespace mxt {
namespace {

// Reads the roles of a stack's nodes, and notes whether any was unknown.
class Roles {
public:
    explicit Roles(const RuntimeAccess& access) : access_(access) {}

    bool are_complete() const { return are_complete_; }

    Role of(NodeId node) {
        Role role = node == NodeId{} ? Role::ordinary : role_of(nodes[node].frame, access_);
        are_complete_ &= role != Role::unknown;
        return role;
    }

    NodeId managed_caller(NodeId node) {
        do node = nodes[node].parent;
        while (of(node) == Role::unmanaged);
        return node;
    }

    bool is_resumption(NodeId node) {
        Role role = of(node);
        if (role != Role::machine) return role == Role::task_runner || role == Role::dispatcher;
        NodeId caller = managed_caller(node);
        // The JIT can inline a task's delegate into the resumer, and then the machine is only starting.
        return of(caller) == Role::resumer && of(managed_caller(caller)) != Role::task_runner;
    }

private:
    const RuntimeAccess& access_;
    bool are_complete_ = true;
};

bool is_joint(NodeId node) { return frames[nodes[node].frame].kind == FrameKind::resumption; }

// The frames come innermost first.
NodeId extend(NodeId node, const FrameList& inner) {
    for (size_t left = inner.size(); left;) node = child_node(node, inner[--left]);
    return node;
}

MXT_NOINLINE NodeId find_callers_of_new_task(NodeId node, uint32_t identity, const RuntimeAccess& access,
                                             FrameList& inner) {
    Roles roles(access);
    if (identity) {
        // A box is made while its machine runs.
        while (node != NodeId{} && !is_joint(node) && roles.of(node) != Role::machine)
            node = nodes[node].parent;
        if (node == NodeId{} || identity_of(nodes[node].frame) != identity) return known_to_be_none;
        node = nodes[node].parent;
    } else {
        while (node != NodeId{} && !is_joint(node) && is_task_plumbing(roles.of(node)))
            node = nodes[node].parent;
    }
    // Without the joint, the callers do not depend on what happened to resume each of them.
    inner.clear();
    NodeId outer = node;
    for (; outer != NodeId{} && !is_joint(outer); outer = nodes[outer].parent) {
        if (!inner.push(nodes[outer].frame)) return known_to_be_none;
    }
    if (outer != NodeId{}) {
        uint32_t resumed = inner.empty() ? 0 : identity_of(inner.back());
        node = extend(without_deep_recursion(nodes[outer].parent, resumed), inner);
    }
    return node == NodeId{} || node == overflow_node() ? known_to_be_none : node;
}

}  // namespace

NodeId find_resumption(NodeId physical, const RuntimeAccess& access) {
    Roles roles(access);
    NodeId node = physical, found = known_to_be_none;
    for (; node != NodeId{}; node = nodes[node].parent) {
        const NodeFacts* facts = facts_of(node);
        NodeId known = facts ? facts->resumption.load(relaxed) : NodeId{};
        if (known == NodeId{} && !roles.is_resumption(node)) continue;
        found = known != NodeId{} ? known : node;
        node = nodes[node].parent;
        break;
    }
    for (NodeId passed = physical; roles.are_complete() && passed != node; passed = nodes[passed].parent) {
        if (NodeFacts* facts = facts_of(passed)) facts->resumption.store(found, relaxed);
    }
    return found;
}

bool is_called_by_library(NodeId node, const RuntimeAccess& access) {
    for (; node != NodeId{}; node = nodes[node].parent) {
        Role role = role_of(nodes[node].frame, access);
        if (role == Role::ordinary || role == Role::machine) return false;
    }
    return true;
}

NodeId unknown_callers() {
    FrameId marker = marker_frame(Marker::resumed);
    return marker != FrameId{} ? child_node(NodeId{}, marker) : overflow_node();
}

NodeId without_deep_recursion(NodeId callers, uint32_t identity) {
    constexpr uint32_t shallow_stack = 32, most_calls = 8;
    if (!identity || callers == NodeId{} || callers == overflow_node() ||
        nodes[callers].depth < shallow_stack)
        return callers;
    NodeId outermost[most_calls];
    uint32_t count = 0;
    for (NodeId node = callers; node != NodeId{}; node = nodes[node].parent) {
        if (identity_of(nodes[node].frame) == identity) outermost[count++ % most_calls] = node;
    }
    // The next call takes the place of the innermost of those.
    return count < most_calls ? callers : nodes[outermost[count % most_calls]].parent;
}

NodeId Grafts::graft(NodeId callers, NodeId resumption, NodeId physical, const RuntimeAccess& access) {
    NodeId logical{};
    inner_.clear();
    for (NodeId node = physical; logical == NodeId{}; node = nodes[node].parent) {
        const Known& known = place_for(callers, node);
        if (known.physical == node && known.callers == callers && known.resumption == resumption) {
            logical = known.logical;
        } else if (!inner_.push(node)) {
            return overflow_node();
        } else if (node == resumption) {
            // The way to a task's delegate is left out, and so is the stub that resumes a runtime async
            // method.
            bool has_stub = role_of(nodes[node].frame, access) == Role::dispatcher;
            auto is_plumbing = [&] {
                const Node& outermost = nodes[inner_.back()];
                Role role = role_of(outermost.frame, access);
                return is_task_plumbing(role) ||
                       (has_stub && role == Role::unmanaged && outermost.parent == resumption);
            };
            while (inner_.size() > 1 && is_plumbing()) inner_.pop();
            logical =
                child_node(callers, resumption_frame(static_cast<uint32_t>(nodes[inner_.back()].parent)));
            if (is_plumbing()) return child_node(logical, nodes[physical].frame);
        }
    }
    for (size_t left = inner_.size(); left;) {
        NodeId node = inner_[--left];
        logical = child_node(logical, nodes[node].frame);
        place_for(callers, node) = {callers, resumption, node, logical};
    }
    return logical;
}

NodeId callers_of_new_task(NodeId logical, uint32_t identity, const RuntimeAccess& access,
                           FrameList& scratch) {
    NodeFacts* facts = facts_of(logical);
    if (MXT_UNLIKELY(!facts)) return {};
    NodeId found = facts->callers_of_new_task.load(acquire);
    if (MXT_UNLIKELY(found == NodeId{})) {
        found = find_callers_of_new_task(logical, identity, access, scratch);
        facts->callers_of_new_task.store(found, release);
    }
    return found == known_to_be_none ? NodeId{} : found;
}

}  // namespace mxt

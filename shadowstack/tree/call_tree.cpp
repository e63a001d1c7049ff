#include "shadowstack/tree/call_tree.h"

namespace mxt {

Interner<NodeId, Node> nodes;

namespace {

TrieRoot outermost;
NodeId overflow{~0u};

MXT_NOINLINE NodeId restart(NodeId full) {
    FrameId context[256];
    for (FrameId& frame : context) {
        frame = nodes[full].frame;
        full = nodes[full].parent;
    }
    NodeId node = child_node(NodeId{}, marker_frame(Marker::cut));
    for (size_t left = sizeof context / sizeof *context; left;) node = child_node(node, context[--left]);
    return node;
}

}  // namespace

void start_call_tree() {
    marker_frame(Marker::cut);
    overflow = child_node(NodeId{}, marker_frame(Marker::overflow));
}

NodeId overflow_node() { return overflow; }

NodeId intern_child_node(NodeId parent, FrameId frame) {
    if (parent == overflow) return overflow;
    Node* caller = parent == NodeId{} ? nullptr : &nodes[parent];
    if (MXT_UNLIKELY(caller && caller->depth == max_stack_depth)) return child_node(restart(parent), frame);
    NodeId child = nodes.intern(
        caller ? caller->children : outermost, mix(static_cast<uint32_t>(frame)),
        [=](const Node& node) { return node.frame == frame; },
        [=](Node& node) {
            node.parent = parent;
            node.frame = frame;
            node.depth = caller ? caller->depth + 1 : 1;
        });
    return child != NodeId{} ? child : overflow;
}

}  // namespace mxt

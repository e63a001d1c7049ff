#include "shadowstack/call_tree.h"

namespace mxt {

Interner<NodeId, Node> nodes;

namespace {

TrieRoot outermost;
NodeId overflow{~0u};

}  // namespace

void start_call_tree() {
    marker_frame(Marker::cut);
    marker_frame(Marker::uncertain);
    overflow = child_node(NodeId{}, marker_frame(Marker::overflow));
}

NodeId overflow_node() { return overflow; }

NodeId child_node(NodeId parent, FrameId frame) {
    if (parent == overflow) return overflow;
    NodeId child = nodes.intern(
        parent == NodeId{} ? outermost : nodes[parent].children, mix(static_cast<uint32_t>(frame)),
        [=](const Node& node) { return node.frame == frame; },
        [=](Node& node) {
            node.parent = parent;
            node.frame = frame;
        });
    return child != NodeId{} ? child : overflow;
}

}  // namespace mxt

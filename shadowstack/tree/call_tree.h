// Every distinct stack, as one node of a tree that all threads share.
#pragma once

#include "shadowstack/tree/frames.h"

namespace mxt {

// 0 is the empty stack.
enum class NodeId : uint32_t {};

struct Node {
    NodeId parent;
    FrameId frame;
    TrieRoot children;
    uint32_t depth;
};

// A stack that outgrows this starts again under the `cut` marker, with its innermost frames for context.
inline constexpr uint32_t max_stack_depth = 4096;

extern Interner<NodeId, Node> nodes;

// Makes the markers and the overflow node while there is still memory for them.
void start_call_tree();

// Stands for every stack that found no memory. It has no children.
NodeId overflow_node();

// The slow part of child_node.
NodeId intern_child_node(NodeId parent, FrameId frame);

MXT_INLINE NodeId child_node(NodeId parent, FrameId frame) {
    // The overflow node is negative until the tree is started.
    if (MXT_LIKELY(static_cast<int32_t>(parent) > 0)) {
        NodeId known = nodes.find(nodes[parent].children, mix(static_cast<uint32_t>(frame)),
                                  [=](const Node& node) { return node.frame == frame; });
        if (MXT_LIKELY(known != NodeId{})) return known;
    }
    return intern_child_node(parent, frame);
}

}  // namespace mxt

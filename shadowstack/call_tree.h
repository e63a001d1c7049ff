// Every distinct stack, as one node of a tree that all threads share.
#pragma once

#include "shadowstack/frames.h"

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

NodeId child_node(NodeId parent, FrameId frame);

}  // namespace mxt

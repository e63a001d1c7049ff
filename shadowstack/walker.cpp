#include "shadowstack/walker.h"

namespace mxt {

void Walker::adopt() {}

NodeId Walker::unwound(const Registers& from, bool) {
    return child_node(child_node(NodeId{}, marker_frame(Marker::cut)), code_frame(from.pc));
}

NodeId Walker::interleaved(const Registers& from, ShadowStack& shadow) {
    return child_node(shadow.node(), code_frame(from.pc));
}

FrameId Walker::site_in_top_method(const Registers&, const ShadowStack&) { return {}; }

void add_managed_image(uintptr_t) {}

}  // namespace mxt

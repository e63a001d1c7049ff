// Finds a thread's stack by unwinding it. Everything here is safe inside malloc.
#pragma once

#include "shadowstack/arch.h"
#include "shadowstack/shadow_stack.h"

namespace mxt {

// One per thread, used by that thread alone and never re-entered. It starts as zeroed memory.
class Walker {
public:
    // Called first by each thread that takes this walker over.
    void adopt();

    // The stack without help from hooks: managed frames by return address, and native ones if asked.
    NodeId unwound(const Registers& from, bool native_frames);

    // The shadow stack's methods with the native frames between them, in call order. Fills in the
    // entries' nodes, and unwinds only as far as the innermost entry that already has one.
    NodeId interleaved(const Registers& from, ShadowStack& shadow);

    // The code frame at which the shadow stack's top method is running, or 0.
    FrameId site_in_top_method(const Registers& from, const ShadowStack& shadow);
};

// Tells the walkers of a mapped assembly, which may hold ReadyToRun code.
void add_managed_image(uintptr_t base);

}  // namespace mxt

// Finds a thread's stack by unwinding it. Everything here is safe inside malloc.
#pragma once

#include "shadowstack/arch/registers.h"
#include "shadowstack/shadow_stack.h"
#include "shadowstack/unwind/last_walk.h"
#include "shadowstack/unwind/shortcuts.h"

namespace mxt {

// One per thread, used by that thread alone and never re-entered. It starts as zeroed memory.
class Walker {
public:
    // Called first by each thread that takes this walker over.
    void adopt();

    // The stack without help from hooks: managed frames by return address, and native ones if asked.
    NodeId unwound(const Registers& from, bool native_frames);

    // The same for a managed object: it ends at the allocating method, without the runtime's helpers.
    NodeId unwound_to_method(const Registers& from, bool native_frames);

    // The shadow stack's methods with the native frames between them, in call order. Fills in the
    // entries' nodes, and unwinds only as far as the innermost entry that already has one.
    NodeId interleaved(const Registers& from, ShadowStack& shadow);

    // The same for a managed object.
    MXT_INLINE NodeId interleaved_to_method(const Registers& from, ShadowStack& shadow) {
        if (!shadow.has_node()) fill_entries(from, shadow);
        return shadow.top->node;
    }

    // The code frame at which the shadow stack's top method is running, or 0.
    FrameId site_in_top_method(const Registers& from, const ShadowStack& shadow);

private:
    // What a walk is asked for. Only an equal walk can take over its frames.
    struct Scope {
        uintptr_t end_sp;  // Frames from here on are left out.
        NodeId root;       // It stands for them.
        uint8_t shown;     // CodeKind bits.
    };

    void refresh();
    NodeId walk(const Registers& from, Scope scope, bool to_method);
    void fill_entries(const Registers& from, ShadowStack& shadow);
    NodeId root_beyond(Position last, NodeId root) const;
    bool has_reached(const Position& at, uintptr_t end_sp) const;

    Stepper stepper_;
    Scope last_scope_;
    LastWalk last_walk_;
    Shortcuts shortcuts_;
    Vector<Position, Use::tables> fresh_;  // The frames just unwound, innermost first.
};

// Tells the walkers of a mapped assembly, which may hold ReadyToRun code.
void add_managed_image(uintptr_t base);

}  // namespace mxt

// Turns a thread's stack into a node of the call tree. Everything here is safe inside malloc.
//
// The unwinder gives every frame, by its return address. A walk ends where it meets the thread's last one,
// and tests what it takes over only as far as the newest entry of the shadow stack.
#pragma once

#include "shadowstack/branching_recursion.h"
#include "shadowstack/frequent_stacks.h"
#include "shadowstack/unwind/helper_paths.h"

namespace mxt {

// One per thread, used by that thread alone and never re-entered. It starts as zeroed memory.
class Walker {
public:
    // Called first by each thread that takes this walker over.
    void adopt();

    // Whether stacks have their native frames too.
    void show_native_frames(bool are_shown);

    // The stack of a call made from `from`.
    MXT_INLINE NodeId stack_of_call(const Registers& from) {
        NodeId node;
        return MXT_LIKELY(is_frequent(from, from.pc, node)) ? node : walk_from_call(from);
    }

    // The same for a managed object. It ends at the allocating method, without the runtime's helpers.
    MXT_INLINE NodeId stack_of_object(const Registers& from, uintptr_t type) {
        NodeId node;
        return MXT_LIKELY(is_frequent(from, type, node)) ? node : walk_from_object(from, type);
    }

    // Unwinds the same stack again, with all its frames, until `visit(position)` returns false.
    template <class Visit>
    void for_each_frame(const Registers& from, Visit visit) {
        if (!stepper_.refresh()) forget();
        Position at = stepper_.start(from);
        for (size_t depth = 1; visit(at) && (stepper_.step(at, depth) || resume(at));) depth++;
    }

    struct FramePlace {
        uintptr_t sp;
        uintptr_t caller_sp;
        uintptr_t return_slot;  // 0 if the frame was not found.
    };

    // Where on the thread's stack `node` lies. It is a managed frame of `stack`, which has just been taken.
    FramePlace place_of(NodeId node, NodeId stack, const Registers& from);

private:
    MXT_INLINE bool is_frequent(const Registers& from, uintptr_t hint, NodeId& node) {
        is_last_walk_running_ = false;
        return stepper_.is_current() && frequent_.find(from, hint, last_walk_, node);
    }

    NodeId walk_from_call(const Registers& from);
    NodeId walk_from_object(const Registers& from, uintptr_t type);
    NodeId walk(Position at, const Registers& from, uintptr_t hint);
    void refresh();
    void forget();
    ShadowEntry* newest_known_entry(ShadowEntry* newest) const;
    bool resume(Position& at);
    NodeId root_beyond(Position last) const;
    void add_frequent(const Registers& from, uintptr_t hint, const ShadowEntry& entry);
    void note_deep_frames();

    Stepper stepper_;
    bool shows_native_frames_;
    bool is_last_walk_running_;  // Whether the stack that was taken last is the one in `last_walk_`.
    uint32_t deep_walks_;
    LastWalk last_walk_;
    Vector<Position, Use::tables> fresh_;  // The frames just unwound, innermost first.
    FrequentStacks frequent_;
    BranchingRecursion recursion_;
    HelperPaths helper_paths_;
};

// Tells the walkers of a mapped assembly, which may hold ReadyToRun code.
void add_managed_image(uintptr_t base);

}  // namespace mxt

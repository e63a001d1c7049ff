// Keeps a recursion that branches from filling the call tree.
//
// A method that calls itself from two lines has 2^depth stacks, which differ only in those lines. Once one
// sequence of methods has had many such variants, its recursive calls share one frame without a line. The
// stack keeps all its methods, and the line that allocates.
#pragma once

#include "shadowstack/last_walk.h"

namespace mxt {

// One per thread. It starts as zeroed memory.
class BranchingRecursion {
public:
    // Call this after a walk. It looks at only a few of the stacks, and only at new ones.
    MXT_INLINE void review(const LastWalk& walk, Stepper& stepper) {
        if (MXT_UNLIKELY(static_cast<uint32_t>(walk.innermost().node) > newest_old_node_))
            review_new_stack(walk, stepper);
    }

private:
    struct Sequence {
        uint32_t hash;
        uint32_t variants;
    };

    static constexpr unsigned sequence_bits = 7;

    void review_new_stack(const LastWalk& walk, Stepper& stepper);

    uint32_t newest_old_node_;
    Sequence sequences_[1 << sequence_bits];
};

}  // namespace mxt

// Which addresses a walk may read on the current thread.
#pragma once

#include "shadowstack/base/cursor.h"

namespace mxt {

// The thread's own stack stays mapped, so each page of it is tested once. glibc's pthread_getattr_np would
// tell its bounds, but allocates.
class StackMemory {
public:
    void adopt();

    // Whether a word there lies in the part of the thread's own stack that is known so far.
    MXT_INLINE bool is_known(uintptr_t address) const { return address - low_ < size_; }

    // Extends the known part down to `address`, if that lies in the thread's own stack.
    bool learn(uintptr_t address);

    // Whether a frame of the C library is the one that started the thread. musl has no table to say so.
    bool starts_thread(uintptr_t sp) const;

private:
    uintptr_t low_;
    uintptr_t size_;
    uintptr_t floor_;  // Nothing at or below this belongs to the stack.
};

}  // namespace mxt

#pragma once

#include "shadowstack/base/system.h"

namespace mxt {

// Keeps ARM from reordering the accesses around it. On x86-64 an acquire or a release costs no instruction.
MXT_INLINE void fence(std::memory_order order) {
#ifdef __SANITIZE_THREAD__  // GCC refuses fences there.
    std::atomic_signal_fence(order);
#else
    std::atomic_thread_fence(order);
#endif
}

}  // namespace mxt

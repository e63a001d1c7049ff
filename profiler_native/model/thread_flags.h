// What each thread knows of itself without a lookup.
#pragma once

#include "shadowstack/base/system.h"

namespace mxt {

struct ThreadFlags {
    struct ThreadState* state;
    int64_t bytes_to_sample;  // Positive only while sampling.
    const void* last_block;   // The latest block that an inner allocator function has dealt with.
    uintptr_t outer_caller;   // Who called operator new, while that calls malloc.
    bool untracked;           // What is allocated now is the tracer's.
    bool counting;            // The thread is inside the tracer's tables; only a signal handler can see this.
    bool mapping;             // The same for the table of mappings.
};

extern MXT_THREAD_LOCAL ThreadFlags this_thread;

template <bool ThreadFlags::* flag, bool value = true>
class ScopedFlag {
public:
    MXT_INLINE ScopedFlag() : before_(this_thread.*flag) {
        this_thread.*flag = value;
        std::atomic_signal_fence(std::memory_order_seq_cst);
    }
    MXT_INLINE ~ScopedFlag() {
        std::atomic_signal_fence(std::memory_order_seq_cst);
        this_thread.*flag = before_;
    }

private:
    bool before_;
};

// Held around the tracer's calls into libc and the runtime, so that the program is not charged for them.
using Untracked = ScopedFlag<&ThreadFlags::untracked>;

// Held while a thread changes the recorder's tables, so that a signal handler that allocates stays out of
// them.
using ReentryGuard = ScopedFlag<&ThreadFlags::counting>;

}  // namespace mxt

// The switches that every thread obeys, and each thread's own.
#pragma once

#include "shadowstack/base/system.h"

namespace mxt {

// Read on every allocation and written rarely, so it has a cache line to itself. The page is its own too,
// and a forked child finds it zeroed.
struct alignas(4096) Switches {
    std::atomic<bool> active;  // False before the start and after the end: frees are not followed either.
    std::atomic<bool> paused;
    std::atomic<bool> native_frames;
    std::atomic<uint32_t> sample_interval;  // For the native heap; 0 counts every block.
    std::atomic<uint32_t> object_interval;  // The same for the managed heap.
    std::atomic<uint32_t> epoch;
    std::atomic<uint32_t> first_epoch;   // Earlier ones belong to earlier traces of this process.
    std::atomic<uint32_t> common_label;  // The StringId for threads without a label of their own.
    std::atomic<uint32_t> generation;    // Threads copy the settings when this changes.
};

extern Switches switches;

void switch_on();
void switch_off();

// Call after changing a setting or a thread's name.
void publish_settings();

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

template <bool ThreadFlags::* flag>
class RaisedFlag {
public:
    MXT_INLINE RaisedFlag() : before_(this_thread.*flag) {
        this_thread.*flag = true;
        std::atomic_signal_fence(std::memory_order_seq_cst);
    }
    MXT_INLINE ~RaisedFlag() {
        std::atomic_signal_fence(std::memory_order_seq_cst);
        this_thread.*flag = before_;
    }

private:
    bool before_;
};

// Held around the tracer's calls into libc and the runtime, so that the program is not charged for them.
using Untracked = RaisedFlag<&ThreadFlags::untracked>;
using ReentryGuard = RaisedFlag<&ThreadFlags::counting>;

}  // namespace mxt

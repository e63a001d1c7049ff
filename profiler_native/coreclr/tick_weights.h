// How many bytes an AllocationTick of the small object heap stands for, before .NET 10.
//
// The runtime adds up the allocation contexts that it hands to threads, and sends a tick when the sum passes
// 100 KiB. The tick's amount is that sum, and its object is the one that needed the new context. The amount
// is too high, because part of each context is thrown away: the end that an object does not fit into, and all
// that is left at a GC or at the thread's end. So there are two cases.
//
// - The thread had no context, as it is new or a GC has run. Its first object needs one whatever its size,
// and so
//   stands only for the first objects of the other contexts in the amount.
// - The object did not fit into the thread's context, which happens to objects in proportion to their size.
// It
//   stands for the amount, corrected so that a thread's samples add up to what the thread really allocated.
#pragma once

#include "profiler_native/coreclr/com.h"
#include "shadowstack/base/vector.h"
#include "shadowstack/clr_internals/allocation_context.h"

namespace mxt {

class TickWeights {
public:
    void note_thread(RuntimeId thread, bool is_running);

    // Call it while the program's threads are still suspended.
    void note_pause_ending();

    // Call it during the tick. Returns 0 if the thread's context cannot be read.
    int64_t weigh(RuntimeId thread, RuntimeId object, uint64_t size, int64_t amount);

private:
    static constexpr int64_t smallest_context = 1 << 10, largest_context = 8 << 10;

    // The first two figures are points in the thread's own count of allocated bytes.
    struct Thread {
        RuntimeId id;
        int64_t emptied_at;  // Where it was last left without a context.
        int64_t settled_to;  // The bytes below this are in samples, or have been written off.
        int64_t ticks_at_start;
        bool has_ticked;
    };

    Thread* find(RuntimeId id);
    void ignore_earlier_bytes();
    int64_t settle(Thread& thread, int64_t allocated, int64_t size, int64_t amount);

    SpinLock lock_;
    AllocationContexts contexts_;
    OwnedVector<Thread> threads_;
    int64_t ticks_ = 0;
    // As last seen. The GC makes contexts smaller when many threads share a small gen0.
    int64_t context_size_ = largest_context;
};

}  // namespace mxt

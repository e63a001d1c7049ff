// Calls the next allocator and counts the block once, however its functions call each other.
#pragma once

#include "profiler_native/capture/interposer/next_allocator.h"
#include "profiler_native/capture/native_blocks.h"

namespace mxt {

// Inlined into each exported function, whose caller is where the stack starts. If `allocate` goes through
// another of them, as libstdc++'s operator new does, the inner one counts the block.
template <class Allocate>
MXT_INLINE void* forward_allocation(size_t size, Allocate allocate) {
    this_thread.last_block = nullptr;
    std::atomic_signal_fence(std::memory_order_seq_cst);
    void* block = allocate();
    std::atomic_signal_fence(std::memory_order_seq_cst);
    if (MXT_LIKELY(block && block != this_thread.last_block)) {
        if (is_due(size)) {
            Registers from = caller_registers();
            count_allocation(block, size, this_thread.outer_caller ? this_thread.outer_caller : from.pc,
                             from);
        }
        this_thread.last_block = block;
        // If operator new throws, the exception's own malloc comes through here.
        this_thread.outer_caller = 0;
    } else if (!block && this_thread.last_block != &this_thread) {
        count_failure(size, caller_registers());
        this_thread.last_block =
            &this_thread;  // No block has this address. The outer function then skips it.
    }
    return block;
}

}  // namespace mxt

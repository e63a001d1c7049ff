// Counts the blocks that the interposer sees.
#pragma once

#include "profiler_native/heaps/native/small_count.h"
#include "profiler_native/model/block.h"
#include "profiler_native/model/switches.h"
#include "shadowstack/arch/registers.h"

namespace mxt {

// How many followed blocks hash to each slot. While sampling, it lets most frees return without a lock.
struct SampledAddresses {
    static constexpr unsigned bits = 17;

    SmallCount& at(const void* address) {
        return counts[mix(reinterpret_cast<uintptr_t>(address)) >> (64 - bits)];
    }

    std::atomic<bool> in_use;
    alignas(64) SmallCount counts[1 << bits];
};

extern SampledAddresses sampled_addresses;

// Whether a new block must go to count_allocation: always, unless it falls within a sampling gap.
MXT_INLINE bool is_due(size_t size) {
    return (this_thread.bytes_to_sample -= static_cast<int64_t>(size) + (size == 0)) <= 0;
}

// Call after the allocator has returned the block. `caller` is the code to which it is going.
void count_allocation(const void* address, size_t size, uintptr_t caller, const Registers& from);
void count_free(const void* address);

// Call after the allocator has returned null, with the errno that it set.
void count_failure(size_t size, const Registers& from);

MXT_INLINE bool may_be_followed(const void* address) {
    return !sampled_addresses.in_use.load(relaxed) || sampled_addresses.at(address).load(relaxed);
}

// Call before the allocator gets the block back: afterwards another thread may own the address.
MXT_INLINE void note_free(const void* address) {
    if (may_be_followed(address)) count_free(address);
}

// One recording's use of the table of blocks. The table itself belongs to the process, because the program's
// threads can be inside it at any time.
class NativeHeap {
public:
    explicit NativeHeap(const Options& options);
    NativeHeap(const NativeHeap&) = delete;
    ~NativeHeap();
};

// realloc may fail and keep the block, so its free comes in two steps. The first returns false for a
// block that is not followed.
bool begin_free(const void* address, Block& block);
void end_free(const Block& block, bool was_freed);

}  // namespace mxt

// The filler that the GC's own figures count as objects until the next GC.
//
// Tested on .NET 6 and 8 to 11. It only widens the tolerance of the audit, so a runtime that leaves more
// gets the audit's warning, and no figure changes.
#pragma once

#include <algorithm>
#include <cstdint>

namespace mxt {

// Threads allocate from contexts of this size, and the GC makes them smaller when many threads share its
// budget.
inline constexpr int64_t largest_allocation_context = 8192;
inline constexpr int64_t smallest_allocation_context = 1024;

// A thread that ends leaves the rest of its context behind.
inline int64_t filler_of_ended_threads(int64_t threads) { return threads * largest_allocation_context; }

// The smallest object is put between two contexts of one thread. With the largest contexts that is 0.3%,
// which the audit's tolerance covers, and this is what smaller ones add. It allows for twice as many, since
// an uninitialized array that does not fit gets a context of its own.
inline int64_t filler_of_small_contexts(int64_t gen0_bytes, int64_t gen0_budget, int64_t threads) {
    constexpr int64_t smallest_object = 3 * sizeof(void*);
    int64_t context = std::clamp(gen0_budget / (2 * std::max<int64_t>(threads, 1)),
                                 smallest_allocation_context, largest_allocation_context);
    return (2 * gen0_bytes / context - gen0_bytes / largest_allocation_context) * smallest_object;
}

}  // namespace mxt

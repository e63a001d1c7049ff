// The tracer's own memory: private mappings under one cap, never the malloc that is being measured.
#pragma once

#include <cstddef>
#include <cstdint>

namespace mxt {

// What memory is for decides how much of the cap it may take.
enum class Use {
    stacks,  // A quarter of the cap, so that following live blocks goes on when stacks overflow.
    // What is counted for each stack, anew after every snapshot. Never refused, but no stacks are added once
    // they and their counts have half of the cap.
    counts,
    blocks,     // Seven eighths, so that new threads are still followed when live blocks overflow.
    tables,     // The whole cap.
    essential,  // Never refused, so that the trace can always be written. Its size must have another limit.
};

inline constexpr uint64_t default_memory_cap = sizeof(void*) == 8 ? 4ull << 30 : 512ull << 20;

void set_memory_cap(uint64_t bytes);
uint64_t memory_cap();
size_t mapped_bytes();
bool fits(size_t bytes, Use use);

// Zeroed pages, or null. Both leave errno alone and are safe in signal handlers.
void* map_pages(size_t bytes, Use use);
void unmap_pages(void* pages, size_t bytes, Use use);

// Essential pages that a copy of the process shares.
void* map_shared_pages(size_t bytes);

// For pages that will all be written soon: one call costs far less than a fault for each.
void populate_pages(void* pages, size_t bytes);

// Moves the contents to a mapping of another size. On failure returns null and keeps the old one.
void* resize_pages(void* pages, size_t old_bytes, size_t new_bytes, Use use);

// Address space that the calling thread sets aside. When the process has no more, that thread's `essential`
// and `counts` pages come from here. Until then it takes no RSS.
class SparePages {
public:
    SparePages();
    SparePages(const SparePages&) = delete;
    ~SparePages();

    // Replaces what was taken, if the process has room again. Returns whether at least half is there.
    bool refill();

    void* take(size_t bytes);

private:
    char* start_ = nullptr;
    size_t size_ = 0;
};

}  // namespace mxt

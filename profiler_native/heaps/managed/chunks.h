// Fixed-size runs of objects, from one pool that the logs and the table share.
#pragma once

#include "profiler_native/model/block.h"

namespace mxt {

struct alignas(16) Chunk {
    static constexpr uint32_t capacity = 511;

    std::atomic<Chunk*> next;
    std::atomic<uint32_t> count;
    alignas(16) Block blocks[capacity];

    Block* begin() { return blocks; }
    Block* end() { return blocks + count.load(acquire); }
};

// An empty chunk, or null when memory is refused.
Chunk* take_chunk();
void release_chunk(Chunk* chunk);

}  // namespace mxt

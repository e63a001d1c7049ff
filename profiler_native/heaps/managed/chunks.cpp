#include "profiler_native/heaps/managed/chunks.h"

namespace mxt {
namespace {

// A lock-free stack. Chunks are known by number, which leaves room for a tag against the ABA problem.
struct Pooled {
    Chunk chunk;
    uint32_t number;
    std::atomic<uint32_t> below;
};

Slab<Pooled, Use::blocks, 6, 21> pool;
std::atomic<uint64_t> top{0};

uint64_t retagged(uint64_t old, uint32_t number) { return ((old >> 32) + 1) << 32 | number; }

}  // namespace

Chunk* take_chunk() {
    uint64_t old = top.load(acquire);
    uint32_t number;
    while ((number = static_cast<uint32_t>(old)) &&
           !top.compare_exchange_weak(old, retagged(old, pool[number].below.load(relaxed)), acquire)) {
    }
    if (!number && !(number = pool.add())) return nullptr;
    Pooled& pooled = pool[number];
    pooled.number = number;
    pooled.chunk.next.store(nullptr, relaxed);
    pooled.chunk.count.store(0, relaxed);
    return &pooled.chunk;
}

void release_chunk(Chunk* chunk) {
    Pooled& pooled = *reinterpret_cast<Pooled*>(chunk);
    uint64_t old = top.load(relaxed);
    do {
        pooled.below.store(static_cast<uint32_t>(old), relaxed);
    } while (!top.compare_exchange_weak(old, retagged(old, pooled.number), release, relaxed));
}

}  // namespace mxt

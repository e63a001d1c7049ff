// An array of zeroed records that never move, so that any thread can hold on to one.
#pragma once

#include "shadowstack/base/memory.h"
#include "shadowstack/base/system.h"

namespace mxt {

template <class T, Use use = Use::stacks, unsigned chunk_bits = 12, unsigned index_bits = 25>
class Slab {
public:
    // The record must exist: `ensure` or `add` has returned it.
    T& operator[](uint32_t index) const {
        return chunks_[index >> chunk_bits].load(acquire)[index & chunk_mask];
    }

    // Null when memory is refused.
    MXT_INLINE T* ensure(uint32_t index) {
        if (MXT_UNLIKELY(index >> index_bits)) return nullptr;
        T* chunk = chunks_[index >> chunk_bits].load(acquire);
        if (MXT_UNLIKELY(!chunk) && !(chunk = map_chunk(index >> chunk_bits))) return nullptr;
        return chunk + (index & chunk_mask);
    }

    // Takes the next index, counting from 1. Returns 0 when memory is refused.
    uint32_t add() {
        uint32_t last = last_.load(relaxed);
        do {
            if (!ensure(last + 1)) return 0;
        } while (!last_.compare_exchange_weak(last, last + 1, std::memory_order_acq_rel, relaxed));
        return last + 1;
    }

    uint32_t last() const { return last_.load(acquire); }

    // Call only once no other thread can reach the records.
    void free() {
        for (auto& chunk : chunks_)
            unmap_pages(chunk.exchange(nullptr, relaxed), sizeof(T) << chunk_bits, use);
        last_.store(0, relaxed);
    }

private:
    static constexpr uint32_t chunk_mask = (1u << chunk_bits) - 1;

    MXT_NOINLINE T* map_chunk(uint32_t number) {
        T* fresh = static_cast<T*>(map_pages(sizeof(T) << chunk_bits, use));
        if (fresh && number > 1) populate_pages(fresh, sizeof(T) << chunk_bits);  // Small tables stay sparse.
        T* existing = nullptr;
        if (!fresh || chunks_[number].compare_exchange_strong(existing, fresh)) return fresh;
        unmap_pages(fresh, sizeof(T) << chunk_bits, use);
        return existing;
    }

    std::atomic<T*> chunks_[1u << (index_bits - chunk_bits)] = {};
    alignas(64) std::atomic<uint32_t> last_{0};
};

}  // namespace mxt

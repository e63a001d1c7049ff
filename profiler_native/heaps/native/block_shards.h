// Any number of live native blocks, by address.
#pragma once

#include "profiler_native/model/block.h"

namespace mxt {

// Sharded by address range. Allocators give each thread ranges of its own, so threads meet at a lock
// only where they also share memory.
class BlockShards {
public:
    enum class Put { added, replaced, refused };

    // If the address is taken already, `old` gets the block that had it.
    MXT_INLINE Put put(const Block& block, Block& old) {
        Shard& shard = shard_of(block.address());
        Locked locked(shard.lock);
        if (MXT_UNLIKELY(shard.count >= shard.limit) && !shard.resize()) return Put::refused;
        Block& slot = shard.slots[shard.find(block.address())];
        old = slot;
        slot = block;
        if (MXT_UNLIKELY(old.address())) return Put::replaced;
        shard.count++;
        return Put::added;
    }

    MXT_INLINE bool take(uint64_t address, Block& block) {
        Shard& shard = shard_of(address);
        Locked locked(shard.lock);
        if (!shard.count) return false;
        uint32_t index = shard.find(address);
        block = shard.slots[index];
        if (!block.address()) return false;
        shard.erase(index);
        return true;
    }

    void clear();

private:
    // Open addressing with linear probing; address 0 marks a free slot.
    struct alignas(64) Shard {
        SpinLock lock;
        uint32_t count = 0;
        uint32_t limit = 0;
        uint32_t capacity = 0;
        Block* slots = nullptr;

        uint32_t home(uint64_t address) const {
            return static_cast<uint32_t>((mix(address >> 4) >> 32) * capacity >> 32);
        }
        uint32_t after(uint32_t index) const { return index + 1 == capacity ? 0 : index + 1; }

        // The slot with this address, or the free one where it belongs.
        MXT_INLINE uint32_t find(uint64_t address) const {
            uint32_t index = home(address);
            while (slots[index].address() != address && slots[index].address()) index = after(index);
            return index;
        }

        MXT_INLINE void erase(uint32_t hole) {
            for (uint32_t index = after(hole); slots[index].address(); index = after(index)) {
                // Unsigned wrap-around keeps the cyclic order of the three positions.
                if (index - home(slots[index].address()) >= index - hole) {
                    slots[hole] = slots[index];
                    hole = index;
                }
            }
            slots[hole] = {};
            if (MXT_UNLIKELY(--count < capacity / 8 && capacity > shrink_above)) resize();
        }

        bool resize();
    };

    static constexpr unsigned shard_bits = 10;
    static constexpr unsigned range_bits = 18;
    // Smaller shards keep their size, so that a heap that fills and empties does not remap all the time.
    static constexpr uint32_t shrink_above = 32768;

    Shard& shard_of(uint64_t address) { return shards_[mix(address >> range_bits) >> (64 - shard_bits)]; }

    Shard shards_[1 << shard_bits];
};

}  // namespace mxt

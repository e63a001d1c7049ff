// The live native blocks, by address.
#pragma once

#include "profiler_native/heaps/native/block_shards.h"
#include "profiler_native/heaps/native/small_count.h"

namespace mxt {

// Each address has one slot in a small table, and a block goes to the shards only if that is taken. The
// slots need no lock, because one thread at a time owns an address. Neighbouring blocks get neighbouring
// slots, so a block that passes to another thread moves one cache line of ours, and not a lock's as well.
class BlockTable {
public:
    using Put = BlockShards::Put;

    // The slot may be in the cache of the core that had this address last.
    MXT_INLINE void prefetch(uint64_t address) {
        __builtin_prefetch(&slots_[index_of(address)], for_writing);
    }

    // If the address is taken already, `old` gets the block that had it.
    MXT_INLINE Put put(const Block& block, Block& old) {
        size_t index = index_of(block.address());
        Slot& slot = slots_[index];
        Block::Words words = block.words();
        // If a block of this slot is in the shards, it may be one at this address whose free was missed.
        uint64_t free_slot = 0;
        if (MXT_LIKELY(!spilled_[index].load(relaxed) &&
                       slot.place.compare_exchange_strong(free_slot, words.place, acquire, relaxed))) {
            slot.charge.store(words.charge, relaxed);
            return Put::added;
        }
        if (MXT_UNLIKELY(holds(slot, block.address(), old))) {
            slot.place.store(words.place, relaxed);
            slot.charge.store(words.charge, relaxed);
            return Put::replaced;
        }
        Put result = shards_.put(block, old);
        if (result == Put::added) spilled_[index].change(1);
        return result;
    }

    MXT_INLINE bool take(uint64_t address, Block& block) {
        size_t index = index_of(address);
        if (MXT_LIKELY(holds(slots_[index], address, block))) {
            slots_[index].place.store(0, release);
            return true;
        }
        if (!spilled_[index].load(relaxed) || !shards_.take(address, block)) return false;
        spilled_[index].change(-1);
        return true;
    }

    void clear() {
        for (Slot& slot : slots_) slot.place.store(0, relaxed);
        for (SmallCount& count : spilled_) count.store(0, relaxed);
        shards_.clear();
    }

private:
    struct Slot {
        std::atomic<uint64_t> place;
        std::atomic<uint64_t> charge;
    };

    static constexpr unsigned slot_bits = 16;
    static constexpr unsigned smallest_block_bits = 5;

    // Arenas start at aligned addresses, so each stretch is shifted by a hash of its number.
    MXT_INLINE static size_t index_of(uint64_t address) {
        uint64_t position = address >> smallest_block_bits;
        return (position + (mix(position >> slot_bits) >> (64 - slot_bits))) & ((1 << slot_bits) - 1);
    }

    MXT_INLINE static bool holds(const Slot& slot, uint64_t address, Block& block) {
        block = Block({slot.place.load(relaxed), slot.charge.load(relaxed)});
        return block.address() == address;
    }

    alignas(64) Slot slots_[1 << slot_bits];
    SmallCount spilled_[1 << slot_bits];
    BlockShards shards_;
};

}  // namespace mxt

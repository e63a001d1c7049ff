#include "profiler_native/heaps/native/block_shards.h"

namespace mxt {

// The load stays between 52% and 80%, so a block costs at most 31 bytes.
bool BlockShards::Shard::resize() {
    constexpr uint32_t per_page = 4096 / sizeof(Block);
    uint32_t wanted = static_cast<uint32_t>(count * 100ull / 52) / per_page * per_page;
    if (wanted < count + count / 4 + per_page / 2) wanted += per_page;
    auto* fresh = static_cast<Block*>(map_pages(wanted * sizeof(Block), Use::blocks));
    if (!fresh) return false;
    populate_pages(fresh, wanted * sizeof(Block));
    Block* old = slots;
    uint32_t old_capacity = capacity;
    slots = fresh;
    capacity = wanted;
    limit = wanted - wanted / 5;
    for (Block* block = old; block != old + old_capacity; block++) {
        if (block->address()) slots[find(block->address())] = *block;
    }
    unmap_pages(old, old_capacity * sizeof(Block), Use::blocks);
    return true;
}

void BlockShards::clear() {
    for (Shard& shard : shards_) {
        Locked locked(shard.lock);
        unmap_pages(shard.slots, shard.capacity * sizeof(Block), Use::blocks);
        shard.slots = nullptr;
        shard.count = shard.limit = shard.capacity = 0;
    }
}

}  // namespace mxt

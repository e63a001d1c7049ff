#include "profiler_native/heaps/managed/object_table.h"

#include <algorithm>
#include <utility>

#include "profiler_native/heaps/managed/sort_runs.h"
#include "profiler_native/model/losses.h"

namespace mxt {

// An object that cannot be followed is written off, so that it does not pass for a leak.
void ObjectTable::lose(const Block& object) {
    count_loss(Loss::objects_past_memory_cap);
    counts_.die(object, amount_of(object));
}

// Appends to the last chunk of the next directory.
MXT_INLINE void ObjectTable::emit(const Block& object) {
    if (MXT_UNLIKELY(rebuilt_.empty() || rebuilt_.back().chunk->count.load(relaxed) == Chunk::capacity)) {
        Chunk* chunk = take_chunk();
        if (!chunk || !rebuilt_.push({object.address(), 0, chunk})) {
            if (chunk) release_chunk(chunk);
            return lose(object);
        }
    }
    Entry& last = rebuilt_.back();
    uint32_t count = last.chunk->count.load(relaxed);
    last.chunk->blocks[count] = object;
    last.chunk->count.store(count + 1, relaxed);
    last.end = object.end();
}

// Hands an unchanged chunk to the next directory, or its objects if they fit in the chunk before it.
// Only the chunks next to a change are looked at, and none is left nearly empty beside another.
void ObjectTable::pass_on(const Entry& entry) {
    bool fits =
        seam_open_ && !rebuilt_.empty() &&
        rebuilt_.back().chunk->count.load(relaxed) + entry.chunk->count.load(relaxed) <= Chunk::capacity;
    seam_open_ = fits;
    if (!fits && rebuilt_.push(entry)) return;
    for (const Block& object : *entry.chunk) emit(object);
    release_chunk(entry.chunk);
}

void ObjectTable::switch_directories() {
    std::swap(directory_, rebuilt_);
    rebuilt_.clear();
}

void ObjectTable::settle() {
    if (arrivals_.empty()) return;
    sort_runs(arrivals_.begin(), arrivals_.end(), [](const Block& object) { return object.address(); });
    const Block* arrival = arrivals_.begin();
    const Block* last = arrivals_.end();
    uint64_t arrived_up_to = 0;
    auto emit_arrivals_before = [&](uint64_t address) {
        for (; arrival != last && arrival->address() < address; arrival++) {
            emit(*arrival);
            arrived_up_to = arrival->end();
            seam_open_ = true;
        }
    };
    for (const Entry& entry : directory_) {
        emit_arrivals_before(entry.start);
        if (arrived_up_to <= entry.start && (arrival == last || arrival->address() >= entry.end)) {
            pass_on(entry);
            continue;
        }
        for (const Block& object : *entry.chunk) {
            emit_arrivals_before(object.end());
            if (arrived_up_to > object.address()) {
                counts_.die(object, amount_of(object));
            } else {
                emit(object);
            }
        }
        release_chunk(entry.chunk);
        seam_open_ = true;
    }
    emit_arrivals_before(UINT64_MAX);
    arrivals_.clear();
    switch_directories();
}

// A destination can be another range's source, so all that move leave before any returns.
Chunk* ObjectTable::sift(Collection& collection, GenerationFinder after) {
    using Fate = Collection::Fate;
    std::atomic<Chunk*> moved{nullptr};
    std::atomic<Chunk*>* tail = &moved;
    Fate fate;
    auto look_up = [&](uint64_t address) {
        if (MXT_UNLIKELY(!fate.covers(address))) fate = collection.fate_at(address);
    };
    auto is_unchanged = [&](const Block& object) {
        look_up(object.address());
        return fate.kind == Fate::spared ||
               (fate.kind == Fate::survives && !fate.distance && object.stage() == Block::gen2);
    };
    for (const Entry& entry : directory_) {
        look_up(entry.start);
        if ((fate.kind == Fate::spared && entry.end <= fate.end) ||
            std::all_of(entry.chunk->begin(), entry.chunk->end(), is_unchanged)) {
            pass_on(entry);
            continue;
        }
        uint32_t count = 0;
        for (Block object : *entry.chunk) {
            look_up(object.address());
            if (fate.kind == Fate::dies) {
                counts_.die(object, amount_of(object));
                continue;
            }
            if (fate.kind == Fate::survives) counts_.survive(object, amount_of(object), fate.distance, after);
            if (fate.distance) {
                entry.chunk->blocks[count++] = object;
            } else {
                emit(object);
            }
        }
        seam_open_ = true;
        if (!count) {
            release_chunk(entry.chunk);
            continue;
        }
        entry.chunk->count.store(count, relaxed);
        entry.chunk->next.store(nullptr, relaxed);
        std::exchange(tail, &entry.chunk->next)->store(entry.chunk, relaxed);
    }
    switch_directories();
    return moved.load(relaxed);
}

void ObjectTable::apply(Collection& collection, const GenerationMap& after) {
    for (Chunk* chunk = sift(collection, GenerationFinder(after)); chunk;) {
        for (const Block& object : *chunk) add(object);
        release_chunk(std::exchange(chunk, chunk->next.load(relaxed)));
    }
    settle();
}

}  // namespace mxt

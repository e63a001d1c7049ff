// The objects that one thread has allocated since the last collection. The thread only appends; the
// counting is done in bulk by whoever holds the managed heap's lock.
#pragma once

#include "profiler_native/heaps/managed/chunks.h"

namespace mxt {

class ObjectLog {
public:
    // Returns false when memory is refused.
    MXT_INLINE bool append(const Block& object) {
        if (MXT_UNLIKELY(!room_) && !extend()) return false;
        uint32_t count = Chunk::capacity - room_--;
        tail_->blocks[count] = object;
        prefetch_after<for_writing>(&tail_->blocks[count]);  // The writer's core has had these lines last.
        tail_->count.store(count + 1, release);
        return true;
    }

    // Calls `count(begin, end)` for the objects that it has not been given yet, up to the cut if there is
    // one. `count` may call `drain`, which then takes those before `begin`.
    template <class Count>
    void count_new(Count count) {
        if (is_cut_ && !cut_.chunk) return;
        if (!counted_.chunk) counted_.chunk = drained_.chunk = first_.load(acquire);
        while (Chunk* chunk = counted_.chunk) {
            bool ends_here = is_cut_ && chunk == cut_.chunk;
            Chunk* next = ends_here ? nullptr : chunk->next.load(acquire);
            Block* end = ends_here ? chunk->begin() + cut_.index : chunk->end();
            count(chunk->begin() + counted_.index, end);
            counted_ =
                next ? Position{next, 0} : Position{chunk, static_cast<uint32_t>(end - chunk->begin())};
            if (!next) return;
        }
    }

    // Sets what is logged so far apart from what follows. For these two the thread must be suspended.
    void cut() { cut_ = end(), is_cut_ = true; }
    bool has_grown_since_cut() const { return cut_.chunk != end().chunk || cut_.index != end().index; }

    void pass_cut() { is_cut_ = false; }

    // Removes the counted objects, passing them to `take(begin, end)`.
    template <class Take>
    void drain(Take take) {
        while (drained_.chunk != counted_.chunk) {
            Chunk* chunk = drained_.chunk;
            take(chunk->begin() + drained_.index, chunk->end());
            drained_ = {chunk->next.load(relaxed), 0};
            release_chunk(chunk);
        }
        if (drained_.chunk)
            take(drained_.chunk->begin() + drained_.index, drained_.chunk->begin() + counted_.index);
        drained_ = counted_;
    }

private:
    struct Position {
        Chunk* chunk;
        uint32_t index;
    };

    Position end() const { return {tail_, tail_ ? Chunk::capacity - room_ : 0}; }

    MXT_NOINLINE bool extend() {
        Chunk* chunk = take_chunk();
        if (!chunk) return false;
        (tail_ ? tail_->next : first_).store(chunk, release);
        tail_ = chunk;
        room_ = Chunk::capacity;
        return true;
    }

    Chunk* tail_;
    uint32_t room_;
    std::atomic<Chunk*> first_;
    alignas(64) Position counted_;  // Another thread works here while the log's own appends.
    Position drained_;
    Position cut_;
    bool is_cut_;
};

}  // namespace mxt

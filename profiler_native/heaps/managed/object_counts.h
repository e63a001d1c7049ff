// Totals for the managed heap. Only the holder of the managed heap's lock uses them.
#pragma once

#include "profiler_native/heaps/managed/audit.h"
#include "profiler_native/heaps/managed/collection.h"
#include "profiler_native/model/block.h"
#include "profiler_native/model/measures.h"

namespace mxt {

// An object is allocated, and then either dies young or is kept until a later collection finds it dead.
class ObjectCounts {
public:
    ~ObjectCounts() { holdings_.free(); }

    // Makes room for every counter that exists now. Counter 0 takes the objects that are followed but not
    // counted.
    bool prepare();

    MXT_INLINE void allocate(CounterId counter, Amount amount) {
        flow(counter).lasting += amount;
        allocated_bytes_ += amount.bytes;
    }
    MXT_INLINE void allocate_temporary(CounterId counter, Amount amount) {
        flow(counter).temporary += amount;
        allocated_bytes_ += amount.bytes;
    }
    MXT_INLINE void keep(const Block& object, Amount amount) { change_kept(object, amount); }
    // Moves an object that has been kept and has survived a GC. `after` is the heap as that GC left it.
    MXT_INLINE void survive(Block& object, Amount amount, int64_t distance, GenerationFinder& after) {
        Block::Stage before = object.stage();
        if (before == Block::gen2) return object.survive(distance, before);
        int generation = after.generation_at(object.address() + static_cast<uint64_t>(distance));
        object.survive(distance, generation == 2 ? Block::gen2 : generation == 1 ? Block::gen1 : Block::gen0);
        if (object.stage() == before || object.stage() == Block::gen0) return;
        Holding* holding = changing(object.counter());
        if (holding && before < Block::gen1) holding->promoted += amount;
        if (holding && object.stage() == Block::gen2) holding->tenured += amount;
    }
    void die(const Block& object, Amount amount);
    void note_frozen(const Block& object);

    void finish_collection(bool full, const HeapFigures& figures);
    void restart_peaks();
    void report(Changes& changes);

private:
    // The moments for which each counter's share is remembered.
    enum Mark { last_collection, peak, confirmed, largest_confirmed, marks };

    // Every counter has these, since the last commit.
    struct Flow {
        Amount lasting;  // Allocated, less what has turned out temporary.
        Amount temporary;
    };

    // Most counters never keep an object, and need none of this.
    struct Holding {
        Amount kept;
        Amount freed;
        Amount promoted, tenured, freed_gen1, freed_gen2;
        int64_t birth_sum;
        CounterId counter;
        uint8_t stale_marks;
        bool is_changing;  // It is listed for every mark, and for the next report.
        Amount at[marks];  // For `last_collection`, the most that it has been.
        Amount committed[marks];
        Amount committed_births;
    };

    static constexpr unsigned group_bits = 4;

    MXT_INLINE Flow& flow(CounterId counter) {
        touched_groups_[static_cast<uint32_t>(counter) >> group_bits] = Touched::yes;
        return flows_[static_cast<uint32_t>(counter)];
    }
    MXT_INLINE Holding* changing(CounterId counter) {
        uint32_t index = holding_of_counter_[static_cast<uint32_t>(counter)];
        Holding* holding = index ? &holdings_[index] : nullptr;
        return MXT_LIKELY(holding && holding->is_changing) ? holding : start_change(counter);
    }
    MXT_INLINE Holding* change_kept(const Block& object, Amount change) {
        Holding* holding = changing(object.counter());
        if (MXT_UNLIKELY(!holding)) return nullptr;
        holding->kept += change;
        holding->birth_sum += change.count * object.born();
        kept_bytes_ += change.bytes;
        return holding;
    }
    Holding* start_change(CounterId counter);
    void take_mark(Mark mark);
    int64_t skipped_bytes() const;

    enum class Touched : uint8_t { no, yes };  // Unlike a char, it cannot alias the other members.

    OwnedVector<Flow, Use::counts> flows_;
    OwnedVector<Touched> touched_groups_;
    OwnedVector<uint32_t, Use::counts> holding_of_counter_;
    Slab<Holding, Use::counts, 10> holdings_;
    OwnedVector<uint32_t> stale_[marks];  // The holdings that changed since each mark was taken.
    int64_t kept_bytes_ = 0;
    int64_t bytes_at_[marks] = {};
    int64_t time_of_[marks] = {};

    Audit audit_;
    int64_t allocated_bytes_ = 0;
    // The runtime's figures leave frozen objects out.
    int64_t frozen_bytes_ = 0;
    int64_t kept_frozen_bytes_ = 0;
};

}  // namespace mxt

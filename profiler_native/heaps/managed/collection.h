// What the runtime says of one garbage collection, and so the fate of any address.
#pragma once

#include "profiler_native/heaps/managed/audit.h"
#include "shadowstack/base/vector.h"

namespace mxt {

struct GenerationRange {
    uint64_t start;
    uint64_t end;
    int generation;
};

// Which generation each part of the heap belongs to.
class GenerationMap {
public:
    struct Span {
        uint64_t start;
        uint64_t end;
        int generation;  // -1 outside every range.
    };

    void clear() { ranges_.clear(); }
    void add(const GenerationRange& range);
    void sort();
    void swap(GenerationMap& other) { ranges_.swap(other.ranges_); }
    void drop_older_than(int generation);
    Span span_at(uint64_t address) const;

private:
    OwnedVector<GenerationRange> ranges_;
};

// Looks up one address after another, which is quick when they lie close together.
class GenerationFinder {
public:
    explicit GenerationFinder(const GenerationMap& map) : map_(map) {}

    MXT_INLINE int generation_at(uint64_t address) {
        if (MXT_UNLIKELY(address - span_.start >= span_.end - span_.start)) span_ = map_.span_at(address);
        return span_.generation;
    }

private:
    const GenerationMap& map_;
    GenerationMap::Span span_{};
};

class Collection {
public:
    static constexpr int full = 2;

    // The same for every address from `start` up to `end`.
    struct Fate {
        enum Kind { spared, survives, dies };

        uint64_t start = 0;
        uint64_t end = 0;
        Kind kind = spared;
        int64_t distance = 0;

        bool covers(uint64_t address) const { return address - start < end - start; }
    };

    GenerationMap generations;  // As the collection began. Closing it drops those that it spares.
    SpinLock lock;              // Held while adding survivors: server GC's threads report at the same time.
    HeapFigures figures;

    void add_survivors(uint64_t start, uint64_t length, uint64_t destination);
    bool has_survivors() const { return !survivors_.empty(); }

    // Call when all survivors are in. Returns false if some were lost for lack of memory.
    bool close(int depth);
    void clear();

    // Takes over a closed collection, which gets this one's cleared memory.
    void take(Collection& other);

    bool is_full() const { return depth_ >= full; }
    Fate fate_at(uint64_t address);

private:
    struct Survivors {
        uint64_t start;
        uint64_t end;
        int64_t distance;
    };

    OwnedVector<Survivors> survivors_;
    bool is_sorted_ = false;
    size_t cursor_ = 0;
    GenerationMap::Span span_{};
    int depth_ = 0;
    bool complete_ = true;
};

}  // namespace mxt

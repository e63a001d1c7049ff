// The objects that have left the logs, in address order. A collection touches only the condemned part.
#pragma once

#include "profiler_native/heaps/managed/chunks.h"
#include "profiler_native/heaps/managed/collection.h"
#include "profiler_native/heaps/managed/object_counts.h"

namespace mxt {

class ObjectTable {
public:
    explicit constexpr ObjectTable(ObjectCounts& counts) : counts_(counts) {}

    // Drops the dead and moves the survivors. `after` is the heap as the collection left it.
    void apply(Collection& collection, const GenerationMap& after);

    // The object must be counted as kept. It is in the table after the next `settle`, and evicts whatever it
    // overlaps there: background sweeping reuses memory before it reports the dead.
    void add(const Block& object) {
        if (!arrivals_.push(object)) lose(object);
        if (arrivals_.size() == max_arrivals) settle();
    }
    void settle();

    template <class Visit>
    void for_each(Visit visit) const {
        for (const Entry& entry : directory_) {
            for (const Block& object : *entry.chunk) visit(object);
        }
    }

private:
    static constexpr size_t max_arrivals = 65536;

    struct Entry {
        uint64_t start;
        uint64_t end;
        Chunk* chunk;
    };

    Chunk* sift(Collection& collection, GenerationFinder after);
    void pass_on(const Entry& entry);
    void emit(const Block& object);
    void switch_directories();
    void lose(const Block& object);

    ObjectCounts& counts_;
    Vector<Entry> directory_;
    Vector<Entry> rebuilt_;   // The next directory, while it is being made.
    bool seam_open_ = false;  // Whether its last chunk has just changed.
    Vector<Block> arrivals_;
};

MXT_INLINE Amount amount_of(const Block& object) { return {1, static_cast<int64_t>(object.size())}; }

}  // namespace mxt

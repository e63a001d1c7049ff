// Walks the heap that a blocking gen2 GC has left, in the process or in a copy of it.
//
// The runtime has a walk of its own, but that one calls malloc for a list of each large object's references:
// 80 MB for an array of ten million. This one needs memory only for each type.
#pragma once

#include "profiler_native/coreclr/heap_graph/content_hash.h"
#include "profiler_native/coreclr/heap_graph/mailbox.h"
#include "profiler_native/coreclr/heap_graph/statics.h"
#include "profiler_native/heaps/managed/census.h"

namespace mxt {

// An item of a `types` message. The reader fills in `id`.
struct WalkedType {
    RuntimeId type;
    TypeId id;
    bool has_reference_fields;
    Amount by_generation[Census::frozen + 1];
};

// The last message, which only a whole walk sends.
struct WalkTotals {
    int64_t objects, references;
};

class HeapWalk {
public:
    HeapWalk(const Vector<GenerationBounds>& ranges, const StaticFields& statics)
        : ranges_(ranges), statics_(statics) {}

    // The first pass, which sends nothing. Returns false if the heap is not laid out as expected, or as soon
    // as it is clear that the second pass would be more work than that of `most_objects` small objects.
    bool count(uint64_t most_objects = UINT64_MAX);

    // The second pass. Reading all of a large array takes far longer than collecting it, so that is a choice.
    void send(Mailbox& mailbox, GraphTables& tables, bool hashes_large_arrays);

private:
    struct Shape {
        RuntimeId type;
        uint32_t base_size;
        uint32_t index;  // In `types_`.
        TypeId id;
        uint16_t element_size;
        bool has_references;
        bool is_gap;

        uint64_t size_of(RuntimeId object) const;
    };

    template <class Visit>
    bool for_each_object(Visit visit);
    Shape& slot_of(RuntimeId type);
    bool grow_shapes();
    Shape* add_shape(RuntimeId type, RuntimeId object);
    bool number_types(Mailbox& mailbox);
    void add_static_roots(GraphTables& tables, RuntimeId array, const StaticField& first);
    void add_object(GraphTables& tables, RuntimeId object, uint64_t size, const Shape& shape);

    const Vector<GenerationBounds>& ranges_;
    const StaticFields& statics_;
    const ContentHash hash_;
    uint64_t largest_hashed_ = 0;
    OwnedVector<Shape> shapes_;  // A hash table that is at most half full.
    size_t shape_count_ = 0;
    unsigned shape_bits_ = 0;
    OwnedVector<WalkedType> types_;
    WalkTotals totals_{};
};

}  // namespace mxt

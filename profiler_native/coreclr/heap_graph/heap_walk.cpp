#include "profiler_native/coreclr/heap_graph/heap_walk.h"

#include "profiler_native/coreclr/assemblies.h"
#include "shadowstack/clr_internals/method_table.h"

namespace mxt {
namespace {

constexpr uint64_t largest_small_object = 85'000;

constexpr uint64_t aligned(uint64_t size, uint64_t alignment = sizeof(void*)) {
    return (size + alignment - 1) & ~(alignment - 1);
}

// Calls `visit(slot, target)` for each reference, until that returns false.
template <class Visit>
Result for_each_reference(RuntimeId object, Visit visit) {
    return runtime->object_references(
        object,
        [](RuntimeId, RuntimeId* slot, void* data) -> int32_t {
            return !*slot || (*static_cast<Visit*>(data))(reinterpret_cast<uintptr_t>(slot), *slot);
        },
        &visit);
}

}  // namespace

MXT_INLINE uint64_t HeapWalk::Shape::size_of(RuntimeId object) const {
    return element_size ? base_size + uint64_t{element_count(object)} * element_size : base_size;
}

MXT_INLINE HeapWalk::Shape& HeapWalk::slot_of(RuntimeId type) {
    size_t index = static_cast<size_t>(mix(type) >> (64 - shape_bits_));
    while (shapes_[index].type != type && shapes_[index].type) index = (index + 1) & (shapes_.size() - 1);
    return shapes_[index];
}

bool HeapWalk::grow_shapes() {
    OwnedVector<Shape> known;
    if (!known.append(shapes_.begin(), shapes_.size())) return false;
    shapes_.free();
    shape_bits_ = shape_bits_ ? shape_bits_ + 1 : 12;
    if (!shapes_.resize(size_t{1} << shape_bits_)) return false;
    for (const Shape& shape : known) {
        if (shape.type) slot_of(shape.type) = shape;
    }
    return true;
}

// Each type is checked here, before the runtime is asked about it or its size is trusted.
MXT_NOINLINE HeapWalk::Shape* HeapWalk::add_shape(RuntimeId type, RuntimeId object) {
    MethodTable table;
    if (!peek(type, table) || table.base_size < 2 * sizeof(void*)) return nullptr;
    Shape shape{type,
                table.base_size,
                static_cast<uint32_t>(types_.size()),
                {},
                static_cast<uint16_t>(table.element_size()),
                false,
                table.is_gap()};
    if (!shape.is_gap) {
        size_t size = 0;
        // Most types derive from one that has been checked, and that spares the rest of the chain.
        bool is_class = table.parent && slot_of(table.parent).type
                            ? table.read(type)
                            : derives_from_object(type, core_library_module());
        if (!is_class || runtime->object_size(object, &size) != ok ||
            aligned(size) != aligned(shape.size_of(object))) {
            return nullptr;
        }
        shape.has_references = for_each_reference(object, [](uintptr_t, RuntimeId) { return false; }) == ok;
        if (!types_.push({type, {}, shape.has_references && !shape.element_size, {}})) return nullptr;
    }
    if (2 * ++shape_count_ > shapes_.size() && !grow_shapes()) return nullptr;
    return &(slot_of(type) = shape);
}

// Calls `visit(object, size, shape, generation)`, until that returns false.
template <class Visit>
bool HeapWalk::for_each_object(Visit visit) {
    constexpr int loh = 3, poh = 4;
    for (const GenerationBounds& range : ranges_) {
        uint64_t alignment = range.generation == loh || range.generation == poh ? 8 : sizeof(void*);
        for (uintptr_t object = range.start, end = object + range.length; object != end;) {
            prefetch_after<for_reading>(reinterpret_cast<const char*>(object) + 512);
            RuntimeId type = *reinterpret_cast<const RuntimeId*>(object);
            const Shape* shape = &slot_of(type);
            if (MXT_UNLIKELY(!shape->type) && !(shape = add_shape(type, object))) return false;
            uint64_t size = shape->size_of(object);
            uint64_t step = aligned(size, alignment);
            if (step > end - object || (!shape->is_gap && !visit(object, size, *shape, range.generation)))
                return false;
            object += static_cast<uintptr_t>(step);
        }
    }
    return true;
}

bool HeapWalk::count(uint64_t most_objects) {
    constexpr uint64_t bytes_per_object = 128;  // Hashing these, or reading their references, takes as long.
    uint64_t work = 0;
    auto add = [&](RuntimeId, uint64_t size, const Shape& shape, int generation) {
        types_[shape.index].by_generation[generation] += Amount{1, static_cast<int64_t>(aligned(size))};
        work += 1 + (shape.has_references || size <= largest_small_object ? size / bytes_per_object : 0);
        return work <= most_objects;
    };
    return grow_shapes() && for_each_object(add);
}

bool HeapWalk::number_types(Mailbox& mailbox) {
    constexpr size_t most = Mailbox::capacity / sizeof(WalkedType);
    for (size_t done = 0; done < types_.size(); done += most) {
        size_t count = std::min(most, types_.size() - done);
        if (!mailbox.send(Mailbox::Kind::types, &types_[done], count * sizeof(WalkedType))) return false;
    }
    for (const WalkedType& type : types_) slot_of(type.type).id = type.id;
    return true;
}

// The runtime keeps static fields in arrays of its own. Their elements are the roots that a user knows.
void HeapWalk::add_static_roots(GraphTables& tables, RuntimeId array, const StaticField& first) {
    for_each_reference(array, [&](uintptr_t slot, RuntimeId target) {
        const StaticField* field = statics_.within(slot, 1);
        // A struct is boxed, and its address is that of the box's contents.
        if (!field) field = statics_.within(target + sizeof(void*), 1);
        tables.roots.add(target, first.thread ? Root::thread_static : Root::static_field, 0,
                         field ? field->owner : TypeId{}, field ? field->name : StringId{}, first.thread);
        tables.send_full_blocks();
        return true;
    });
}

MXT_INLINE void HeapWalk::add_object(GraphTables& tables, RuntimeId object, uint64_t size,
                                     const Shape& shape) {
    int64_t references = 0;
    if (!shape.has_references) {
        // From the length on. The size also counts the header, which lies before the object's address.
        if (shape.element_size && size <= largest_hashed_) {
            auto contents = reinterpret_cast<const uint8_t*>(object + sizeof(void*));
            tables.hashes.add(totals_.objects, hash_.of(contents, size - 2 * sizeof(void*)));
        }
    } else if (const StaticField* field =
                   shape.element_size ? statics_.within(object, size - sizeof(void*)) : nullptr) {
        add_static_roots(tables, object, *field);
    } else {
        // An object of a collectible type also refers to its loader, from no field.
        uint64_t fields_end = shape.element_size ? 0 : size;
        for_each_reference(object, [&](uintptr_t slot, RuntimeId target) {
            tables.references.add(target, slot - object < fields_end ? slot - object : 0);
            references++;
            tables.send_full_blocks();
            return tables.is_open();
        });
    }
    tables.objects.add(object, shape.id, aligned(size), references);
    totals_.objects++;
    totals_.references += references;
}

void HeapWalk::send(Mailbox& mailbox, GraphTables& tables, bool hashes_large_arrays) {
    if (hash_.has_key()) largest_hashed_ = hashes_large_arrays ? UINT64_MAX : largest_small_object;
    auto add = [&](RuntimeId object, uint64_t size, const Shape& shape, int) {
        add_object(tables, object, size, shape);
        tables.send_full_blocks();
        return tables.is_open();
    };
    if (number_types(mailbox) && for_each_object(add) && tables.send_all())
        mailbox.send(Mailbox::Kind::totals, &totals_, sizeof totals_);
}

}  // namespace mxt

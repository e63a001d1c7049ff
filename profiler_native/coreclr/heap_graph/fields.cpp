#include "profiler_native/coreclr/heap_graph/fields.h"

namespace mxt {
namespace {

// Returns the base class. The runtime lists only the fields that a class declares itself.
RuntimeId add_declared_fields(Table& rows, TypeId id, RuntimeId type, uint32_t start,
                              Vector<FieldOffset>& offsets) {
    RuntimeId module, base = 0;
    uint32_t count = 0;
    if (runtime->base_class(type, &module, &base) < 0) return 0;
    Metadata* metadata = metadata_of(module);
    if (!metadata || runtime->class_layout(type, nullptr, 0, &count) < 0 || !count ||
        !offsets.resize(count) || runtime->class_layout(type, offsets.begin(), count, &count) < 0) {
        return base;
    }
    for (const FieldOffset& field : offsets) {
        Metadata::Name name;
        if (metadata->field(field.token, name) >= 0)
            rows.add(id, start + field.offset, Text().add_utf16(name).intern());
    }
    return base;
}

}  // namespace

void add_fields(Table& rows, const Vector<TypeId>& ids) {
    OwnedVector<FieldOffset> offsets;
    for (TypeId id : ids) {
        if (types[id].retired.load(relaxed)) continue;
        RuntimeId type = types[id].type;
        // A struct's offsets leave out its box's header.
        uint32_t start = 0;
        if (runtime->box_layout(type, &start) != ok) start = 0;
        while (type) type = add_declared_fields(rows, id, type, start, offsets);
    }
}

}  // namespace mxt

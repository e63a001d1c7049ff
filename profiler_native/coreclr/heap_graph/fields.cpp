#include "profiler_native/coreclr/heap_graph/fields.h"

namespace mxt {
namespace {

enum class Shape : uint8_t { unseen, array, with_fields };

Vector<Shape> shapes;  // By TypeId.

// Returns the base class. The runtime lists only the fields that a class declares itself.
RuntimeId add_declared_fields(Table& rows, TypeId id, RuntimeId type, uint32_t start) {
    static Vector<FieldOffset> offsets;
    RuntimeId module, base = 0;
    uint32_t count = 0;
    if (runtime->base_class(type, &module, &base) < 0) return 0;
    AssemblyId assembly = assembly_of(module);
    Metadata* metadata = assembly != AssemblyId{} ? assemblies[assembly].metadata : nullptr;
    if (!metadata || runtime->class_layout(type, nullptr, 0, &count) < 0 || !count ||
        !offsets.resize(count) || runtime->class_layout(type, offsets.begin(), count, &count) < 0) {
        return base;
    }
    for (const FieldOffset& field : offsets) {
        Metadata::Name name;
        if (metadata->field(field.token, name, nullptr) >= 0)
            rows.add(id, start + field.offset, Text().add_utf16(name).intern());
    }
    return base;
}

}  // namespace

bool note_referring_type(TypeId type) {
    auto index = static_cast<uint32_t>(type);
    if (!index || (index >= shapes.size() && !shapes.resize(index + 1))) return false;
    if (shapes[index] == Shape::unseen) {
        RuntimeId element;
        uint32_t rank;
        bool is_array = runtime->array_class(types[type].type, &element, &rank) == ok;
        shapes[index] = is_array ? Shape::array : Shape::with_fields;
    }
    return shapes[index] == Shape::array;
}

void add_fields(Table& rows) {
    for (uint32_t index = 1; index < shapes.size(); index++) {
        if (shapes[index] != Shape::with_fields || types[TypeId{index}].retired.load(relaxed)) continue;
        RuntimeId type = types[TypeId{index}].type;
        // A struct's offsets leave out its box's header.
        uint32_t start = 0;
        if (runtime->box_layout(type, &start) != ok) start = 0;
        while (type) type = add_declared_fields(rows, TypeId{index}, type, start);
    }
}

void forget_referring_types() { shapes.free(); }

}  // namespace mxt

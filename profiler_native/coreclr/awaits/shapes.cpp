#include "profiler_native/coreclr/awaits/shapes.h"

#include "profiler_native/model/thread_flags.h"
#include "shadowstack/clr_internals/async_names.h"
#include "shadowstack/clr_internals/method_table.h"
#include "shadowstack/clr_internals/runtime_async.h"

namespace mxt {
namespace {

enum class ShapeId : uint32_t {};

InternTable<ShapeId, Shape, 10> shapes;

// The fields that a class declares itself.
class Fields {
public:
    Fields(RuntimeId type, Metadata& metadata) : metadata_(metadata) {
        uint32_t count = 0;
        if (runtime->class_layout(type, nullptr, 0, &count) < 0 || !fields_.resize(count) ||
            runtime->class_layout(type, fields_.begin(), count, &count) < 0) {
            fields_.clear();
        }
    }

    // Null if there is none. In a struct, the first field has the offset 0.
    template <class Names>
    const FieldOffset* find(const Names& wanted) const {
        Metadata::Name name;
        for (const FieldOffset& field : fields_) {
            if (metadata_.field(field.token, name) >= 0 && is_named(name, wanted)) return &field;
        }
        return nullptr;
    }

    uint32_t offset_of(const char* wanted, uint32_t within = 0) const {
        const FieldOffset* field = find(wanted);
        return field ? field->offset + within : 0;
    }

private:
    Metadata& metadata_;
    OwnedVector<FieldOffset> fields_;
};

RuntimeId base_of(RuntimeId type) {
    RuntimeId module, base;
    return runtime->base_class(type, &module, &base) >= 0 ? base : 0;
}

// True for System.Object, and for interfaces.
bool is_root_class(RuntimeId type) { return type && !base_of(type); }

// These return false if the metadata cannot be read from here.
bool describe_box(Shape& shape, RuntimeId box, uint32_t machine_offset, const RuntimeAccess& access) {
    RuntimeId arguments[2], module;
    Token token;
    uint32_t count = 0;
    if (runtime->class_info(box, &module, &token, 2, &count, arguments) < 0 || count != 2 ||
        runtime->class_info(arguments[1], &module, &token, 0, nullptr, nullptr) < 0) {
        return true;
    }
    Metadata* metadata = access.metadata(module);
    if (!metadata) return access.level() == RuntimeAccess::callback;
    Fields fields(arguments[1], *metadata);
    const FieldOffset* state = fields.find(machine_state_fields);
    if (!state || (shape.machine_type = type_of(arguments[1])) == TypeId{}) return true;
    shape.machine = machine_offset;
    shape.machine_is_class = is_root_class(base_of(arguments[1]));
    shape.identity = identity_of(module, token);
    shape.state = state->offset;
    shape.iterator_link = fields.offset_of(iterator_promise_field, promise_awaiter_offset);
    return true;
}

bool describe(Shape& shape, const RuntimeAccess& access) {
    RuntimeId element, module, base;
    uint32_t rank;
    if (runtime->array_class(shape.type, &element, &rank) == ok) {
        shape.is_object_array = rank == 1 && is_root_class(element);
        return true;
    }
    bool is_runtime_async = false;
    for (RuntimeId type = shape.type; type && runtime->base_class(type, &module, &base) >= 0; type = base) {
        if (module != core_library_module() || !base) continue;
        Metadata* metadata = access.metadata(module);
        if (!metadata) return access.level() == RuntimeAccess::callback;
        Metadata::Name name;
        Token token;
        if (runtime->class_info(type, &module, &token, 0, nullptr, nullptr) < 0 ||
            metadata->type(token, name) < 0)
            continue;
        for (const LinkName& link : link_names) {
            if (is_named(name, link.type)) shape.link = Fields(type, *metadata).offset_of(link.field);
        }
        if (is_named(name, wrapped_delegate_link.type))
            shape.wrapped_link = Fields(type, *metadata).offset_of(wrapped_delegate_link.field);
        if (is_named(name, pooled_box_link.type))
            shape.link = Fields(type, *metadata).offset_of(pooled_box_link.field, promise_awaiter_offset);
        shape.is_task |= is_named(name, task_class);
        is_runtime_async |= is_named(name, runtime_async_task_class);
        if (is_runtime_async && is_named(name, task_class)) {
            shape.chain = Fields(type, *metadata).offset_of(task_chain_field);
            shape.flags = Fields(type, *metadata).offset_of(task_flags_field);
        }
        if (type == shape.type && is_named(name, continuation_class)) {
            shape.link = Fields(type, *metadata).offset_of(continuation_caller_field);
            shape.resume_info = Fields(type, *metadata).offset_of(continuation_resume_field);
        }
        if (is_named(name, box_classes) &&
            !describe_box(shape, type, Fields(type, *metadata).offset_of(box_machine_field), access)) {
            return false;
        }
    }
    return true;
}

auto is_shape_of(RuntimeId type) {
    return [=](const Shape& known) { return known.is_of(type); };
}

MXT_NOINLINE ShapeId add_shape(RuntimeId type, const RuntimeAccess& access) {
    Untracked untracked;
    KeepErrno keep;
    Shape shape{};
    shape.type = type;
    TypeId id;
    if (access.level() == RuntimeAccess::nothing || !describe(shape, access) ||
        (id = type_of(type)) == TypeId{}) {
        return {};
    }
    shape.record = &types[id];
    return shapes.intern(mix(type), is_shape_of(type), [&](Shape& fresh) { fresh = shape; });
}

}  // namespace

const Shape* find_shape(RuntimeId type, const RuntimeAccess& access) {
    ShapeId id = shapes.find(mix(type), is_shape_of(type));
    if (MXT_UNLIKELY(id == ShapeId{}) && derives_from_object(type, core_library_module()))
        id = add_shape(type, access);
    if (id == ShapeId{}) return nullptr;
    recent_shape(type).store(&shapes[id], release);
    return &shapes[id];
}

const Shape* shape_of_class(RuntimeId type) {
    ShapeId id = shapes.find(mix(type), is_shape_of(type));
    if (MXT_UNLIKELY(id == ShapeId{})) id = add_shape(type, RuntimeAccess());
    return id != ShapeId{} ? &shapes[id] : nullptr;
}

uint32_t identity_of_class(RuntimeId type) {
    RuntimeId module;
    Token token;
    bool is_class = derives_from_object(type, core_library_module()) &&
                    runtime->class_info(type, &module, &token, 0, nullptr, nullptr) >= 0;
    return is_class ? identity_of(module, token) : 0;
}

}  // namespace mxt

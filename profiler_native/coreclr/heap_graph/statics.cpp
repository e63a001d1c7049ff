#include "profiler_native/coreclr/heap_graph/statics.h"

#include <algorithm>

#include "shadowstack/clr_internals/loaded_classes.h"
#include "shadowstack/clr_internals/thread_statics.h"

namespace mxt {
namespace {

// The field's type follows a byte that marks a field's signature.
bool is_primitive(const uint8_t* signature, uint32_t length) {
    enum Type : uint8_t { boolean = 2, double_float = 0x0D, pointer = 0x0F, native_int = 0x18, native_uint };
    uint8_t type = length > 1 ? signature[1] : 0;
    return (type >= boolean && type <= double_float) || type == pointer || type == native_int ||
           type == native_uint;
}

void sort_by_address(Vector<StaticField>& fields) {
    std::sort(fields.begin(), fields.end(), [](const StaticField& first, const StaticField& second) {
        return first.address < second.address;
    });
}

}  // namespace

void StaticFields::declare_fields(RuntimeId type, const GenericStatics& generic) {
    enum Attributes : uint32_t { is_static = 0x10, is_literal = 0x40 };
    enum Scope : uint32_t { in_domain = 1, in_thread = 2 };
    RuntimeId module;
    Token token;
    uint32_t arguments = 0, count = 0;
    if (runtime->class_info(type, &module, &token, 0, &arguments, nullptr) < 0) return;
    Metadata* metadata = metadata_of(module);
    if (!metadata || (arguments && !generic.exist())) return;
    auto declare = [&](Token field, uint32_t place, bool is_per_thread) {
        Metadata::Name name;
        if (metadata->field(field, name) >= 0)
            (is_per_thread ? per_thread_ : shared_)
                .push({type, place, Text().add_utf16(name).intern(), generic});
    };
    metadata->for_each_field(token, [&](Token field) {
        uint32_t attributes = 0, scope = 0, length = 0;
        const uint8_t* signature;
        if (metadata->field_signature(field, &attributes, &signature, &length) < 0 ||
            (attributes & (is_static | is_literal)) != is_static) {
            return;
        }
        count++;
        if (!arguments && !is_primitive(signature, length) &&
            runtime->static_storage(type, field, &scope) == ok && scope & (in_domain | in_thread)) {
            declare(field, field, scope & in_thread);
        }
    });
    generic.for_each_field(count, declare);
}

// The static fields of a collectible class are no roots: they last as long as its loader does. A generic
// class with a collectible argument is listed by a collectible module, and so is left out too.
bool StaticFields::find() {
    IdList* modules;
    if (runtime->list_modules(&modules) != ok) return false;
    RuntimeId core = core_library_module();
    Metadata* metadata = metadata_of(core);
    Token object = 0;
    if (metadata) metadata->find_type(u"System.Object", &object);
    LoadedClasses loaded(runtime_version_, core, object & 0xFFFFFF);
    size_t storage_slot = runtime_version_ < 9 ? GenericStatics::find_module_slot(core) : 0;
    // The searches above follow words that could be anything. From here on, only loader heaps are read.
    LastingPages loader_heaps;
    OwnedVector<RuntimeId> classes;
    for (RuntimeId module; modules->next(module);) {
        uint32_t flags = 0;
        if (runtime->module_info(module, nullptr, 0, nullptr, &flags) < 0 || flags & collectible_module)
            continue;
        classes.clear();
        loaded.add_definitions(module, classes);
        for (RuntimeId type : classes) declare_fields(type, {});
        classes.clear();
        loaded.add_instantiations(module, classes);
        for (RuntimeId type : classes) {
            if (GenericStatics generic(type, module, storage_slot); generic.exist())
                declare_fields(type, generic);
        }
    }
    modules->release();
    return loaded.is_layout_known() && (runtime_version_ >= 9 || storage_slot);
}

void StaticFields::add(const Declared& field, uintptr_t address, pid_t thread) {
    if (address) located_.push({address, type_of(field.owner), field.name, thread});
}

void StaticFields::locate(const Vector<ManagedThread>& threads) {
    RuntimeId domain = 0;
    if (threads.empty() || runtime->thread_domain(threads[0].thread, &domain) != ok) return;
    auto at_offset = [](uintptr_t base, const Declared& field) { return base ? base + field.place : 0; };
    for (const Declared& field : shared_) {
        add(field,
            field.generic.exist() ? at_offset(field.generic.base(), field)
                                  : runtime->static_address(field.owner, field.place, domain),
            0);
    }
    ThreadStatics storage(runtime_version_);
    OwnedVector<uintptr_t> arrays;
    for (auto [thread, system_id] : threads) {
        if (!system_id) continue;
        storage.enter(thread);
        if (storage.outer_array()) outer_arrays_.push({storage.outer_array(), {}, {}, system_id});
        arrays.clear();
        storage.add_arrays(arrays);
        for (uintptr_t array : arrays) located_.push({array, {}, {}, system_id});
        for (const Declared& field : per_thread_) {
            add(field,
                field.generic.exist()
                    ? at_offset(storage.base(field.generic), field)
                    : runtime->thread_static_address(field.owner, field.place, domain, thread),
                system_id);
        }
    }
    sort_by_address(located_);
    sort_by_address(outer_arrays_);
}

const StaticField* StaticFields::first_in(const Vector<StaticField>& fields, uintptr_t start,
                                          uint64_t length) {
    const StaticField* found = std::partition_point(
        fields.begin(), fields.end(), [=](const StaticField& field) { return field.address < start; });
    return found != fields.end() && found->address - start < length ? found : nullptr;
}

}  // namespace mxt

#include "profiler_native/coreclr/heap_graph/statics.h"

#include <algorithm>

#include "profiler_native/coreclr/heap_graph/generic_statics.h"
#include "profiler_native/coreclr/names.h"

namespace mxt {
namespace {

struct Class {
    RuntimeId type;
    RuntimeId module;
    Token token;
    bool is_generic;
};

enum class Storage { shared, per_thread, generic };

struct Declared {
    RuntimeId owner;
    Storage storage;
    uint32_t place;  // The token; in a generic class, the offset.
    StringId name;
};

// Any thread may load a class while it holds the runtime's locks, so this one is never held across a call.
SpinLock new_classes_lock;
Vector<Class> new_classes;

// Keeps the threads alive while the addresses of their fields are asked for.
SpinLock threads_lock;
Vector<RuntimeId> threads;

Vector<Declared> declared;
Vector<StaticField> located;

bool take_new_class(Class& taken) {
    Locked locked(new_classes_lock);
    if (new_classes.empty()) return false;
    taken = new_classes.back();
    new_classes.pop();
    return true;
}

void declare_fields(const Class& owner, Metadata& metadata) {
    enum Attributes : uint32_t { is_static = 0x10, is_literal = 0x40 };
    enum Scope : uint32_t { in_domain = 1, in_thread = 2 };
    Metadata::Name name;
    uint32_t count = 0;
    metadata.for_each_field(owner.token, [&](Token field) {
        uint32_t attributes = 0, scope = 0;
        if (metadata.field(field, name, &attributes) < 0 ||
            (attributes & (is_static | is_literal)) != is_static)
            return;
        count++;
        if (!owner.is_generic && runtime->static_storage(owner.type, field, &scope) == ok &&
            scope & (in_domain | in_thread)) {
            declared.push({owner.type, scope & in_thread ? Storage::per_thread : Storage::shared, field,
                           Text().add_utf16(name).intern()});
        }
    });
    if (!owner.is_generic || !count) return;
    GenericStatics(owner.type).for_each_field(count, [&](Token field, uint32_t offset) {
        if (metadata.field(field, name, nullptr) >= 0)
            declared.push({owner.type, Storage::generic, offset, Text().add_utf16(name).intern()});
    });
}

// Describes a class unless it can be unloaded. Such a class's static fields are no roots: they last as long
// as its loader does.
bool describe_lasting(RuntimeId type, Class& found, unsigned depth = 0) {
    constexpr uint32_t most_arguments = 16, deepest = 16;
    RuntimeId arguments[most_arguments];
    uint32_t count = 0, flags = 0, rank;
    for (RuntimeId element; type && runtime->array_class(type, &element, &rank) == ok;) type = element;
    if (!type || depth == deepest ||
        runtime->class_info(type, &found.module, &found.token, most_arguments, &count, arguments) < 0 ||
        count >= most_arguments || runtime->module_info(found.module, nullptr, 0, nullptr, &flags) < 0 ||
        flags & collectible_module) {
        return false;
    }
    found.type = type;
    found.is_generic = count != 0;
    Class argument;
    return std::all_of(arguments, arguments + count,
                       [&](RuntimeId each) { return describe_lasting(each, argument, depth + 1); });
}

// 0 while the field has no storage.
uintptr_t address_of(const Declared& field, RuntimeId domain, RuntimeId thread) {
    if (field.storage == Storage::generic) {
        uintptr_t base = GenericStatics(field.owner).base();
        return base ? base + field.place : 0;
    }
    uintptr_t address = 0;
    Result result = field.storage == Storage::shared
                        ? runtime->static_address(field.owner, field.place, domain, &address)
                        : runtime->thread_static_address(field.owner, field.place, domain, thread, &address);
    return result == ok ? address : 0;
}

}  // namespace

void note_class_loaded(RuntimeId type) {
    Class loaded;
    if (!describe_lasting(type, loaded)) return;
    Locked locked(new_classes_lock);
    new_classes.push(loaded);
}

void note_thread(RuntimeId thread, bool is_running) {
    Locked locked(threads_lock);
    threads.shorten(
        static_cast<size_t>(std::remove(threads.begin(), threads.end(), thread) - threads.begin()));
    if (is_running) threads.push(thread);
}

void find_static_fields() {
    for (Class owner; take_new_class(owner);) {
        AssemblyId assembly = assembly_of(owner.module);
        if (assembly != AssemblyId{} && assemblies[assembly].metadata)
            declare_fields(owner, *assemblies[assembly].metadata);
    }
}

void locate_static_fields() {
    Locked locked(threads_lock);
    RuntimeId domain = 0;
    if (!threads.empty()) runtime->thread_domain(threads[0], &domain);
    for (const Declared& field : declared) {
        bool is_per_thread = field.storage == Storage::per_thread;
        for (size_t index = 0; domain && index < (is_per_thread ? threads.size() : 1); index++) {
            if (uintptr_t address = address_of(field, domain, threads[index]))
                located.push({address, field.owner, field.name, is_per_thread});
        }
    }
    std::sort(located.begin(), located.end(), [](const StaticField& first, const StaticField& second) {
        return first.address < second.address;
    });
}

const StaticField* static_field_within(uintptr_t start, uint64_t length) {
    const StaticField* found = std::partition_point(
        located.begin(), located.end(), [=](const StaticField& field) { return field.address < start; });
    return found != located.end() && found->address - start < length ? found : nullptr;
}

void forget_static_addresses() { located.free(); }

}  // namespace mxt

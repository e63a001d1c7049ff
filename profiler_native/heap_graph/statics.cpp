#include "profiler_native/heap_graph/statics.h"

#include <algorithm>

#include "profiler_native/coreclr/names.h"
#include "profiler_native/session/options.h"

namespace mxt {
namespace {

struct Class {
    RuntimeId type;
    RuntimeId module;
    Token token;
};

struct Declared {
    RuntimeId owner;
    Token token;
    StringId name;
    bool is_per_thread;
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
    enum Storage : uint32_t { in_domain = 1, in_thread = 2 };
    metadata.for_each_field(owner.token, [&](Token field) {
        Metadata::Name name;
        uint32_t attributes = 0, storage = 0;
        if (metadata.field(field, name, &attributes) < 0 ||
            (attributes & (is_static | is_literal)) != is_static ||
            runtime->static_storage(owner.type, field, &storage) != ok ||
            !(storage & (in_domain | in_thread))) {
            return;
        }
        declared.push({owner.type, field, Text().add_utf16(name).intern(), (storage & in_thread) != 0});
    });
}

}  // namespace

void note_class_loaded(RuntimeId type) {
    Class loaded{type, 0, 0};
    uint32_t arguments = 0;
    // For a generic class the runtime gives the addresses of the definition, which has no storage.
    if (runtime->class_info(type, &loaded.module, &loaded.token, 0, &arguments, nullptr) < 0 || arguments)
        return;
    // The static fields of a collectible class are no roots: they last as long as its loader does.
    uint32_t flags = 0;
    if (runtime->module_info(loaded.module, nullptr, 0, nullptr, &flags) < 0 || flags & collectible_module)
        return;
    Locked locked(new_classes_lock);
    new_classes.push(loaded);
}

void note_thread(RuntimeId thread, bool is_running) {
    if (!options.heap_graph) return;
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
        for (size_t index = 0; domain && index < (field.is_per_thread ? threads.size() : 1); index++) {
            uintptr_t address = 0;
            Result result = field.is_per_thread
                                ? runtime->thread_static_address(field.owner, field.token, domain,
                                                                 threads[index], &address)
                                : runtime->static_address(field.owner, field.token, domain, &address);
            if (result == ok) located.push({address, field.owner, field.name, field.is_per_thread});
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

#include "profiler_native/coreclr/assemblies.h"

#include <dlfcn.h>

#include <algorithm>
#include <iterator>

#include "profiler_native/coreclr/current_stack.h"
#include "profiler_native/coreclr/load_contexts.h"
#include "profiler_native/coreclr/loaded_assemblies.h"
#include "profiler_native/coreclr/pe_image.h"
#include "profiler_native/model/facts.h"
#include "shadowstack/clr_internals/exception_dispatcher.h"
#include "shadowstack/walker.h"

namespace mxt {

InternTable<AssemblyId, Assembly, 8, Use::tables> assemblies;

namespace {

std::atomic<RuntimeId> core_library{0};
Token dispatcher_types[std::size(exception_dispatcher_classes)];
MetadataDispenser* dispenser;

SpinLock undescribed_lock;  // No other lock is taken under it, except the allocator's.
Vector<RuntimeId> undescribed;

// The importers that the runtime hands out switch its own metadata to a slower, writable form. One opened
// on the image's bytes does not. A single-file program does not export the dispenser.
void open_dispenser() {
    const NativeModule& library = native_module(native_module_at(runtime->code_address()));
    const char* file_name = strrchr(library.path, '/');
    if (file_name)
        add_property("runtime_directory",
                     Text().add(library.path, static_cast<size_t>(file_name - library.path)).c_str());
    void* handle = dlopen(library.path, RTLD_LAZY | RTLD_NOLOAD);
    void* get = handle ? dlsym(handle, "MetaDataGetDispenser") : nullptr;
    if (!get) {
        dlerror();
        return;
    }
    reinterpret_cast<Result (*)(const Guid*, const Guid*, MetadataDispenser**)>(get)(
        &MetadataDispenser::class_id, &MetadataDispenser::id, &dispenser);
}

void describe(RuntimeId module, Assembly& assembly) {
    Metadata::Name name = {};
    uint32_t flags = 0;
    assembly.module = module;
    assembly.seen_at = clock_microseconds();
    if (runtime->module_info(module, &assembly.base, Metadata::longest_name, name, &flags) < 0) name[0] = 0;
    assembly.path = Text().add_utf16(name, Metadata::longest_name).intern();
    assembly.is_emitted = flags & dynamic_module;
    assembly.is_collectible = flags & collectible_module;
    if (assembly.base && !(flags & dynamic_module)) {
        PeImage image(assembly.base, flags & flat_layout);
        PeImage::Bytes bytes = image.metadata();
        if (dispenser && bytes.length) dispenser->open(bytes.start, bytes.length, &assembly.metadata);
        assembly.has_strong_name = image.has_strong_name();
        if (PeImage::Pdb pdb; image.find_portable_pdb(pdb)) {
            assembly.pdb_id = Text().add_hex(pdb.id, sizeof pdb.id).intern();
            assembly.pdb_path = intern_string(reinterpret_cast<const char*>(pdb.path.start), pdb.path.length);
        }
    }
    if (!assembly.metadata) runtime->module_metadata(module, &assembly.metadata);
    if (Guid mvid; assembly.metadata && assembly.metadata->scope(name, &mvid) >= 0) {
        assembly.mvid = Text().add_hex(&mvid, sizeof mvid).intern();
    }
}

auto is_assembly_of(RuntimeId module) {
    return [=](const Assembly& known) { return known.module == module && !known.unloaded_at.load(relaxed); };
}

void open_core_library(RuntimeId module) {
    const auto& names = exception_dispatcher_classes;
    open_dispenser();
    Metadata* metadata = metadata_of(module);
    for (size_t index = 0; metadata && index < std::size(names); index++) {
        if (metadata->find_type(names[index], &dispatcher_types[index]) != ok) dispatcher_types[index] = 0;
    }
    if (metadata) find_load_context_classes(*metadata);
    core_library.store(module, release);
}

}  // namespace

AssemblyId assembly_of(RuntimeId module) {
    return assemblies.intern(mix(module), is_assembly_of(module),
                             [=](Assembly& fresh) { describe(module, fresh); });
}

AssemblyId find_assembly(RuntimeId module) { return assemblies.find(mix(module), is_assembly_of(module)); }

bool has_own_importer(RuntimeId module) {
    if (!dispenser) return false;
    if (AssemblyId id = find_assembly(module); id != AssemblyId{}) return !assemblies[id].is_emitted;
    uintptr_t base = 0;
    uint32_t flags = 0;
    return runtime->module_info(module, &base, 0, nullptr, &flags) >= 0 && base && !(flags & dynamic_module);
}

Metadata* metadata_of(RuntimeId module) {
    AssemblyId id = assembly_of(module);
    return id != AssemblyId{} ? assemblies[id].metadata : nullptr;
}

RuntimeId core_library_module() { return core_library.load(acquire); }

void note_module_loaded(RuntimeId module) {
    // It loads first, before any other thread runs managed code.
    if (!core_library.load(relaxed)) open_core_library(module);
    uintptr_t base = 0;
    uint32_t flags = 0;
    if (runtime->module_info(module, &base, 0, nullptr, &flags) < 0) return;
    count_assembly(module, flags, counter_of_current_stack());
    if (!base || (flags & dynamic_module)) return;
    if (!(flags & (collectible_module | flat_layout))) add_managed_image(base);
    // Without the dispenser, opening a module's metadata would slow the program down.
    if (!dispenser) return;
    Locked locked(undescribed_lock);
    undescribed.push(module);
}

void describe_loaded_modules() {
    Vector<RuntimeId> modules;
    {
        Locked locked(undescribed_lock);
        std::swap(modules, undescribed);
    }
    for (RuntimeId module : modules) assembly_of(module);
    modules.free();
}

AssemblyId note_module_unloading(RuntimeId module) {
    uncount_assembly(module);
    AssemblyId id = assembly_of(module);
    if (id == AssemblyId{}) return id;
    Assembly& assembly = assemblies[id];
    assembly.unloaded_at.store(clock_microseconds(), relaxed);
    if (assembly.metadata) assembly.metadata->release();
    assembly.metadata = nullptr;
    return id;
}

bool is_exception_dispatcher(RuntimeId function) {
    RuntimeId type = 0, module = 0;
    Token token = 0;
    if (runtime->function_info(function, &type, &module, &token, 0, nullptr, nullptr) < 0 || !type ||
        module != core_library.load(acquire) ||
        runtime->class_info(type, &module, &token, 0, nullptr, nullptr) < 0) {
        return false;
    }
    return std::count(std::begin(dispatcher_types), std::end(dispatcher_types), token);
}

}  // namespace mxt

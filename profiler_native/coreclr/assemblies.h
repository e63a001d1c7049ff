// The managed modules of the program.
#pragma once

#include "profiler_native/coreclr/com.h"
#include "shadowstack/base/strings.h"

namespace mxt {

enum class AssemblyId : uint32_t {};

struct Assembly {
    RuntimeId module;
    Metadata* metadata;  // Null if it cannot be read.
    uintptr_t base;
    StringId path;
    StringId mvid;
    StringId pdb_id;
    StringId pdb_path;
    bool has_strong_name;
    bool is_collectible;
    bool is_emitted;  // Made by Reflection.Emit.
    uint64_t seen_at;
    std::atomic<uint64_t> unloaded_at;
};

extern InternTable<AssemblyId, Assembly, 8, Use::tables> assemblies;

// Opens the module's metadata on first use. Returns 0 only when memory is refused.
AssemblyId assembly_of(RuntimeId module);

// 0 unless it has been opened.
AssemblyId find_assembly(RuntimeId module);

// Whether the module's metadata is read from its image, without the runtime and its locks.
bool has_own_importer(RuntimeId module);

// Null if the module has none that can be read.
Metadata* metadata_of(RuntimeId module);

RuntimeId core_library_module();

void note_module_loaded(RuntimeId module);

// Lists the modules that have loaded since the last call, also those that are on no stack. `check` looks in
// them for methods that allocated nothing. No module may unload during this call.
void describe_loaded_modules();

AssemblyId note_module_unloading(RuntimeId module);

// Whether a method belongs to the exception dispatcher of .NET 9 and later. Its frames never return, and
// the runtime's own stack walks hide them.
bool is_exception_dispatcher(RuntimeId function);

}  // namespace mxt

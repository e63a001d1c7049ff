#include "profiler_native/coreclr/awaits/runtime_access.h"

#include "profiler_native/capture/mappings/callers.h"

namespace mxt {

RuntimeAccess::Level RuntimeAccess::level() const {
    if (origin_ != Origin::native_call) return origin_ == Origin::callback ? callback : nothing;
    Level& found = level_of_call_;
    if (found != nothing) return found;
    found = lock_free;
    walker_->for_each_frame(*from_, [&](const Position& at) {
        if (at.site->kind == managed_code) found = pinvoke;
        return found != pinvoke && caller_at(at.registers.pc).part != Part::runtime;
    });
    return found;
}

// The importers that the runtime hands out take its locks, and only a callback can ask for one.
Metadata* RuntimeAccess::metadata(RuntimeId module) const {
    Level now = level();
    if (now == callback || (now == pinvoke && has_own_importer(module))) return metadata_of(module);
    AssemblyId id = now == nothing ? AssemblyId{} : find_assembly(module);
    return id != AssemblyId{} && (now == pinvoke || has_own_importer(module)) ? assemblies[id].metadata
                                                                              : nullptr;
}

bool starts_with(const char16_t* name, const char* start) {
    while (*start && *name == *start) name++, start++;
    return !*start;
}

bool is_named(const char16_t* name, const char* wanted) {
    return starts_with(name, wanted) && !name[strlen(wanted)];
}

}  // namespace mxt

#include "profiler_native/coreclr/loaded_assemblies.h"

#include <algorithm>

namespace mxt {
namespace {

struct Loaded {
    RuntimeId module;
    CounterId loader;
    uint32_t flags;
};

SpinLock lock;          // No other lock is taken under it, except the allocator's.
Vector<Loaded> loaded;  // In the order of the modules' IDs.

Loaded* place_of(RuntimeId module) {
    return std::partition_point(loaded.begin(), loaded.end(),
                                [=](Loaded& one) { return one.module < module; });
}

}  // namespace

// An attach can meet a module twice.
void count_assembly(RuntimeId module, uint32_t module_flags, CounterId loader) {
    Locked locked(lock);
    auto index = static_cast<size_t>(place_of(module) - loaded.begin());
    if (index < loaded.size() && loaded[index].module == module) return;
    if (loaded.push({module, loader, module_flags}))
        std::rotate(&loaded[index], &loaded.back(), loaded.end());
}

void uncount_assembly(RuntimeId module) {
    Locked locked(lock);
    Loaded* place = place_of(module);
    if (place == loaded.end() || place->module != module) return;
    std::copy(place + 1, loaded.end(), place);
    loaded.pop();
}

void report_assembly_counts(Changes& changes) {
    int64_t fixed = 0, collectible = 0, emitted = 0;
    {
        Locked locked(lock);
        for (const Loaded& one : loaded) {
            (one.flags & collectible_module ? collectible : fixed)++;
            emitted += (one.flags & (dynamic_module | collectible_module)) == dynamic_module;
        }
    }
    changes.gauge("assemblies.fixed", fixed);
    changes.gauge("assemblies.collectible", collectible);
    changes.gauge("assemblies.emitted", emitted);
}

void add_assembly_loaders(CreatorCounts& loaders) {
    Locked locked(lock);
    for (const Loaded& one : loaded) {
        bool is_collectible = one.flags & collectible_module;
        loaders.add(is_collectible ? Measure::collectible_assemblies : Measure::fixed_assemblies, one.loader,
                    1);
    }
}

}  // namespace mxt

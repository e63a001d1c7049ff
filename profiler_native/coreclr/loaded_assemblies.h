// Counts the assemblies that are loaded, in all and by the stack that loaded them.
#pragma once

#include "profiler_native/coreclr/com.h"
#include "profiler_native/coreclr/creator_counts.h"

namespace mxt {

// `loader` is 0 for one that was there before the recorder.
void count_assembly(RuntimeId module, uint32_t module_flags, CounterId loader);
void uncount_assembly(RuntimeId module);

void report_assembly_counts(Changes& changes);
void add_assembly_loaders(CreatorCounts& loaders);

}  // namespace mxt

// Who is behind a call that maps memory.
#pragma once

#include "profiler_native/heaps/mapped/range_table.h"
#include "profiler_native/model/counters.h"
#include "shadowstack/arch/registers.h"

namespace mxt {

struct Caller {
    NativeModuleId module;
    Part part;  // The runtime's, the allocator's, or another's.
};

Caller caller_at(uintptr_t code);

// The calling thread's counter on the mapped heap, or 0 if nothing is to be counted now. Never sampled.
CounterId mapping_counter(NativeModuleId module, uint64_t size, const Registers& from, Area area = {});

// For a mapping or a thread that the system has refused.
void count_failed_mapping(uint64_t size, const Registers& from, Area area = {});

}  // namespace mxt

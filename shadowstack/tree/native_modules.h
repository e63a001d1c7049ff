// The ELF files in the process, each recorded when an address in it is first met.
#pragma once

#include <atomic>
#include <cstdint>

#include "shadowstack/base/peek.h"

namespace mxt {

enum class NativeModuleId : uint32_t {};

struct NativeModule {
    uintptr_t start;
    uintptr_t end;
    uintptr_t bias;
    uintptr_t unwind_index;  // .eh_frame_hdr, or .ARM.exidx on 32-bit ARM; 0 if there is none.
    uintptr_t unwind_index_size;
    AddressRange tables;  // The loaded segment that holds the index, and usually all that it refers to.
    const char* path;     // Absolute; stays valid after an unload.
    uint8_t build_id[32];
    uint8_t build_id_size;
    uint64_t seen_at;                   // clock_microseconds()
    std::atomic<uint64_t> unloaded_at;  // 0 while it is loaded, and again if it returns to the same place.
};

// Safe inside malloc. Returns 0 for an address outside every ELF file.
NativeModuleId native_module_at(uintptr_t address);

// The same, as it is done where the C library has no lock-free lookup.
NativeModuleId native_module_by_kernel(uintptr_t address);

// Modules 1 to last_native_module() are complete.
uint32_t last_native_module();
const NativeModule& native_module(NativeModuleId id);

// Call these around dlclose, so that a reused address never gets the old module or its frames.
void begin_native_unload();
void end_native_unload();

// While this holds, an address can change hands without a new code generation.
bool native_unload_in_progress();

}  // namespace mxt

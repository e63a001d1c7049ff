// The profiler's link to the runtime, which lasts as long as the process: the interface and the event mask.
#pragma once

#include "profiler_native/coreclr/com.h"

namespace mxt {

// COR_PRF_MONITOR in the low half, and COR_PRF_HIGH_MONITOR in the high half.
enum EventFlags : uint64_t {
    monitor_module_loads = 0x4,
    monitor_jit_compilation = 0x20,
    monitor_exceptions = 0x40,
    monitor_object_allocated = 0x100,
    monitor_threads = 0x200,
    monitor_enter_leave = 0x1000,
    monitor_suspends = 0x10000,
    monitor_precompiled_code_searches = 0x20000,
    disable_inlining = 0x200000,
    enable_object_allocated = 0x800000,
    enable_stack_snapshot = 0x10000000,
    disable_precompiled_code = 0x80000000,
    monitor_dynamic_function_unloads = 0x4ull << 32,
    basic_gc = 0x10ull << 32,
    monitor_event_pipe = 0x80ull << 32,
};

// What keeps the names of threads and code right. It stays on between the recordings of an attached profiler.
inline constexpr uint64_t naming_events =
    monitor_module_loads | monitor_threads | enable_stack_snapshot | monitor_dynamic_function_unloads;

// Held while the mask changes.
inline SpinLock event_mask_lock;

// Sets `runtime`. Returns false, with a notice, if that runtime is too old.
bool meet_runtime(ComObject* info);

unsigned runtime_major_version();

// Sets the flags of `add` and clears those of `remove`. The mask has one value for all threads, so every
// change goes through here. Returns false if the runtime refuses.
bool change_events(uint64_t add, uint64_t remove = 0);

}  // namespace mxt

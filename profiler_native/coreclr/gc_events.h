// The numbers of the runtime's GC events, and of values in them. See ClrEtwAll.man in dotnet/runtime.
#pragma once

#include <cstdint>

namespace mxt::gc_event {

enum : uint32_t {
    started = 1,
    ended = 2,
    heap_statistics = 4,
    restarting = 7,
    suspending = 9,
    finalizers_ended = 13,
    surviving_ranges = 21,
    moved_ranges = 22,
    triggered = 35,
    marked = 202,
    per_heap_history = 204,
    global_heap_history = 205,
};

inline constexpr uint32_t suspension_for_gc = 1;
inline constexpr uint32_t suspension_for_collector = 6;  // For a background GC, or to change the heap count.

}  // namespace mxt::gc_event

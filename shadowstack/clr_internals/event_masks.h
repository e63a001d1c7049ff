// Switches COR_PRF_MONITOR_GC on for the length of one blocking GC, so that the runtime reports its roots.
//
// SetEventMask refuses that flag while background GC is enabled, and always to a notification profiler. The
// reason is that the heap cannot be walked while a background GC runs. None runs during a blocking gen2 GC,
// which is also when the runtime reports roots to dotnet-gcdump. So the flag is written straight into the two
// masks that the runtime consults: this profiler's own, and the union of all profilers' masks.
//
// Tested on .NET 6 and 8 to 11. No offset is assumed: the masks are the words that follow SetEventMask.
#pragma once

#include <cstddef>
#include <cstdint>

#include "shadowstack/base/peek.h"

namespace mxt {

class EventMasks {
public:
    // A flag of the high mask that has no effect by itself.
    static constexpr uint32_t probe = 0x20;

    // `info` is the ICorProfilerInfo. `set_probe(bool)` adds `probe` to the profiler's mask, or takes it
    // away. Returns false if the masks are not found.
    template <class SetProbe>
    bool find(const void* info, SetProbe set_probe) {
        // After its table of methods, the object points at the profiler's slot. The union follows all slots.
        uintptr_t slot = static_cast<const uintptr_t*>(info)[1];
        Mask before[window], during[window], after[window];
        bool has_read = peek(slot, before);
        set_probe(true);
        has_read &= peek(slot, during);
        set_probe(false);
        if (!has_read || !peek(slot, after)) return false;
        size_t found = 0;
        for (size_t index = 0; index < window && found < 2; index++) {
            if (before[index].high == after[index].high && !(after[index].high & probe) &&
                during[index].high == (after[index].high | probe)) {
                masks_[found++] = reinterpret_cast<Mask*>(slot) + index;
            }
        }
        return found == 2 && (masks_[1]->low & masks_[0]->low) == masks_[0]->low;
    }

    // The runtime gathers roots in one buffer, which two profilers cannot share.
    bool is_gc_monitored() const { return __atomic_load_n(&masks_[1]->low, __ATOMIC_RELAXED) & monitor_gc; }

    void start_monitoring_gc() {
        for (Mask* mask : masks_) __atomic_fetch_or(&mask->low, monitor_gc, __ATOMIC_SEQ_CST);
    }

    void stop_monitoring_gc() {
        for (Mask* mask : masks_) __atomic_fetch_and(&mask->low, ~monitor_gc, __ATOMIC_SEQ_CST);
    }

private:
    struct Mask {
        uint32_t low, high;
    };

    static constexpr uint32_t monitor_gc = 0x80;
    static constexpr size_t window = 288;

    Mask* masks_[2] = {};
};

}  // namespace mxt

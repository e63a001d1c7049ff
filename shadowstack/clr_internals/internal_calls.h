// The native functions behind the core library's [MethodImpl(InternalCall)] methods.
//
// The runtime lists them in a table in which each function's address is followed by a pointer to its name.
// Tested on .NET 6 and 8 to 11. An entry counts only if the name is there and the address lies in code.
#pragma once

#include <cstdint>

namespace mxt {

// The table's slot for the first function of that name, or null. It takes the loader's lock.
const uintptr_t* find_internal_call(const char* name);

// GCSettings.LatencyMode, which no profiler call or event gives. The function only reads a field of the GC,
// so any thread may call it.
class GcLatencyMode {
public:
    GcLatencyMode();

    bool is_known() const { return get_; }
    bool is_no_gc_region() const { return get_ && get_() == no_gc_region; }

private:
    static constexpr uint32_t no_gc_region = 4;

    uint32_t (*get_)() = nullptr;
};

// GC.GetTotalPauseDuration, which early releases of .NET 6 lack. It too only reads a field of the GC, and
// must not be asked before the GC exists.
class GcPauseTotal {
public:
    GcPauseTotal();

    bool is_known() const { return get_; }
    int64_t microseconds() const { return get_() / 10; }

private:
    int64_t (*get_)() = nullptr;
};

// GCMemoryInfo.TotalAvailableMemoryBytes. The same holds for it.
class GcHardLimit {
public:
    GcHardLimit();

    // 0 if it is unknown, or is all of the machine's memory.
    int64_t bytes() const;

private:
    void (*fill_)(void*, int32_t) = nullptr;
    int64_t physical_memory_;
};

}  // namespace mxt

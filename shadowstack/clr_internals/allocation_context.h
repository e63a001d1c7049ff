// A thread's allocation context: the piece of gen0, usually 8 KiB, that it fills with objects without a lock.
//
// No profiler call reads it. Up to .NET 8 it lies inside the thread's object, which is the ThreadID. In .NET
// 9 that object points to it. No offset is assumed: it is found by the address of an object being allocated.
//
// Tested on .NET 6.0, 8.0 and 9.0.
#pragma once

#include <cstdint>

namespace mxt {

// The start of gc_alloc_context in the runtime's gcinterface.h.
struct AllocationContext {
    uintptr_t next;  // Where the next object goes; 0 in a new thread, and after a GC.
    uintptr_t limit;
    int64_t bytes_received;  // In all its contexts so far, less the unused parts that it gave back.

    int64_t room() const { return static_cast<int64_t>(limit - next); }
    // What GC.GetAllocatedBytesForCurrentThread returns, without the LOH and the POH.
    int64_t bytes_allocated() const { return bytes_received - room(); }
};

class AllocationContexts {
public:
    // For the current thread during an AllocationTick, when its context has just been refilled for `object`.
    // The first call finds where contexts lie, and later ones check it. Returns false if that fails.
    bool read_refilled(uintptr_t thread, uintptr_t object, uint64_t size, AllocationContext& context);

    bool are_found() const { return place_ != Place::unsought && place_ != Place::missing; }

    // For any thread, even one that has ended. Returns false if it has no context, or none has been found.
    bool read(uintptr_t thread, AllocationContext& context) const;

private:
    enum class Place { unsought, in_thread, behind_pointer, missing };

    void find(uintptr_t thread, uintptr_t object, uint64_t size);

    Place place_ = Place::unsought;
    uintptr_t offset_ = 0;
};

}  // namespace mxt

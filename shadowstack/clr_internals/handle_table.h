// The GC's table of handles, which no API counts or lists.
//
// It is a list of segments of 64 KiB; server GC has a list for each processor. A segment's header tells which
// of its slots are in use, and for what type of handle. The table is found by its shape in the runtime's
// data, and counts only if its segments point back at it. It is read in a way that cannot fault.
//
// Tested on .NET 6 and 8 to 11, with workstation and server GC. If it is not found, as with a standalone GC,
// it has no segments and cannot be watched.
#pragma once

#include "shadowstack/base/system.h"

namespace mxt {

// The runtime's numbers.
enum class HandleType : uint8_t {
    weak,
    long_weak,
    strong,
    pinned,
    reference_counted = 5,
    dependent,
    async_pinned,
    weak_interior = 10,
};

// A copy of a segment's header. The slots that the table keeps ready for reuse count as free.
struct HandleSegment {
    static constexpr uintptr_t size = 64 << 10, header_size = 4 << 10;
    static constexpr size_t block_handles = 64, block_size = block_handles * sizeof(void*);
    static constexpr size_t blocks = (size - header_size) / block_size;

    uintptr_t block_address(size_t block) const { return start + header_size + block * block_size; }
    size_t slot_of(uintptr_t handle) const { return (handle - block_address(0)) / sizeof(void*); }
    bool is_in_use(size_t slot) const { return used[slot / block_handles] >> slot % block_handles & 1; }

    uintptr_t start;
    HandleType types[blocks];
    uint64_t used[blocks];  // A bit for each slot of the block.
};

// For the thread that starts a recording or takes a snapshot. Until it is found, this takes the loader's
// lock.
void find_handle_table();
bool has_handle_table();

bool is_handle_segment(uintptr_t address);

// Returns false without a table, or if a GC freed a segment meanwhile, so that others may have been missed.
bool for_each_handle_segment(void (*visit)(const HandleSegment&, void* data), void* data);

template <class Visit>
bool for_each_handle_segment(Visit visit) {
    return for_each_handle_segment(
        [](const HandleSegment& segment, void* data) { (*static_cast<Visit*>(data))(segment); }, &visit);
}

// It is called on the thread that made the handle. Unless `object` is 0, no GC can run meanwhile.
using HandleObserver = void(uintptr_t handle, HandleType type, uintptr_t object);

// The runtime has an event for each new handle, but that costs ten times as much as the handle. So this takes
// the place of two methods of its IGCHandleStore, the interface that it keeps stable for standalone GCs. A
// few of the runtime's own handles are made without them. Null puts the methods back. Returns false if they
// cannot be replaced.
bool watch_new_handles(HandleObserver* observer);

}  // namespace mxt

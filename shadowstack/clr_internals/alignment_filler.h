// On 32-bit ARM, objects lie at multiples of 4, but one with a 64-bit field needs a multiple of 8. Where the
// next address is wrong for it, the GC puts an empty object of 12 bytes first. At the start of an allocation
// context it always takes room for both, and puts the filler before or after the object.
//
// Tested on .NET 8. A filler is counted only where one is seen. With other habits none is, and the audit
// warns that the runtime counts more than the recorder.
#pragma once

#include "shadowstack/base/cursor.h"
#include "shadowstack/clr_internals/method_table.h"

namespace mxt {

inline constexpr bool has_alignment_fillers = sizeof(void*) == 4;
inline constexpr uint32_t alignment_filler_size = 12;

inline bool is_value_type(uintptr_t type) {
    return (load<MethodTable>(type).flags & 0x000C0000) == 0x00040000;
}

// Whether a class or a struct has a 64-bit field, or is such a number.
inline bool needs_alignment(uintptr_t type, unsigned runtime_version) {
    auto table = load<MethodTable>(type);
    return runtime_version < 9 ? table.more_flags & 0x1000 : table.flags & 0x00800000;
}

// The address must be readable. It may lie in the middle of an object.
inline bool is_filler_at(uintptr_t address) {
    static std::atomic<uintptr_t> known_type{0};
    auto type = load<uintptr_t>(address);
    if (!type || element_count(address)) return false;
    if (MethodTable table; !known_type.load(relaxed) && peek(type, table) && table.is_gap())
        known_type.store(type, relaxed);
    return type == known_type.load(relaxed);
}

// For a new object that needs alignment, and does not directly follow its thread's last one. The runtime
// keeps room for a filler at the end of each context, so the address after an object is readable. 0 if there
// is none.
inline uintptr_t filler_beside(uintptr_t object, uintptr_t size) {
    if (is_filler_at(object + size)) return object + size;
    return is_filler_at(object - alignment_filler_size) ? object - alignment_filler_size : 0;
}

// An AllocationTick reports the room that is taken at the start of a context, filler included.
class TickRoom {
public:
    TickRoom(uintptr_t start, uint64_t size, uintptr_t type) : start_(start), type_(type) {
        auto table = load<MethodTable>(type);
        has_filler_ =
            table.element_size() % 8 == 0 && (size - table.base_size) % 8 == alignment_filler_size % 8;
    }

    bool has_filler() const { return has_filler_; }

    uintptr_t object() const { return fits_at(start_) ? start_ : start_ + alignment_filler_size; }

    // The object stands for others, most of which do not start a context. So this gives the filler's size
    // only if the object would have had one in the old context too. A new context that adjoins the old one
    // starts with a gap where the object would have gone. Otherwise that place is unknown, and either is as
    // likely.
    uint32_t usual_filler_bytes() const {
        uintptr_t old_place = start_ - alignment_filler_size;
        if (!is_readable(old_place) || !is_filler_at(old_place)) return alignment_filler_size / 2;
        return fits_at(old_place) ? 0 : alignment_filler_size;
    }

private:
    // In a box it is the struct, after the method table, that must be aligned.
    bool fits_at(uintptr_t address) const { return address % 8 == (is_value_type(type_) ? 4 : 0); }

    uintptr_t start_;
    uintptr_t type_;
    bool has_filler_;
};

}  // namespace mxt

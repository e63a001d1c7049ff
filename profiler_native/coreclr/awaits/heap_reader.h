// Reads managed objects, as carefully as their addresses demand.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstring>

#include "profiler_native/coreclr/awaits/live_pages.h"
#include "profiler_native/coreclr/awaits/shapes.h"
#include "shadowstack/base/cursor.h"
#include "shadowstack/clr_internals/method_table.h"

namespace mxt {

// What cannot be read gives zeros.
class HeapReader {
public:
    enum Care : uint8_t {
        none,        // No GC can run, and the objects are alive or have been read since the last one.
        test_pages,  // No GC can run, but an address may be a leftover.
        // The kernel copies each piece, because its page can be unmapped at any moment.
        copy,
    };

    // `readable` is an address that has just been read.
    explicit HeapReader(Care care, uintptr_t readable = 0)
        : care_(care), cursor_(0, {readable & ~(smallest_page - 1), readable ? smallest_page : 0}) {}

    template <class T>
    MXT_INLINE T at(uintptr_t address) {
        if (MXT_LIKELY(care_ == none)) return load<T>(address);
        if (address % sizeof(T)) return {};
        if (care_ == test_pages) return live_pages.holds(address) ? load<T>(address) : cursor_.at<T>(address);
        if (!copied_.holds(address)) copy_from(address);
        return copied_.holds(address) ? load<T>(reinterpret_cast<uintptr_t>(piece_) + address - copied_.start)
                                      : T{};
    }

    uintptr_t word(uintptr_t address) { return at<uintptr_t>(address); }

    // A GC keeps its marks in the low bits of an object's class.
    RuntimeId type(uintptr_t object) { return word(object) & ~(sizeof object - 1); }

    // The class of a continuation has no shape of its own. Null if the object is none.
    const Shape* continuation_shape(uintptr_t object, const RuntimeAccess& access) {
        const Shape* base = shape_of(word(type(object) + offsetof(MethodTable, parent)), access);
        return base && base->is_continuation() ? base : nullptr;
    }

    // The `this` of a box's state machine.
    uintptr_t machine(uintptr_t box, const Shape& shape) {
        return shape.machine_is_class ? word(box + shape.machine) : box + shape.machine;
    }

private:
    // The piece starts early enough to have an object's header, or the start of a machine's box.
    void copy_from(uintptr_t address) {
        constexpr uintptr_t before = 128;
        uintptr_t page = address & ~(smallest_page - 1);
        copied_.start = page + (std::max(address - page, before) - before) / 8 * 8;
        copied_.size = std::min(sizeof piece_, page + smallest_page - copied_.start);
        if (!page || !peek_bytes(copied_.start, piece_, copied_.size)) copied_.size = 0;
    }

    Care care_;
    Cursor cursor_;
    AddressRange copied_;
    uint8_t piece_[512];
};

}  // namespace mxt

// Reads tables that may be damaged, or not be there at all.
#pragma once

#include "shadowstack/base/peek.h"
#include "shadowstack/base/system.h"

namespace mxt {

// The memory must be readable. It belongs to other code, so sanitizers have no say.
template <class T>
MXT_UNCHECKED inline T load(uintptr_t address) {
    struct __attribute__((packed, may_alias)) Unaligned {
        T value;
    };
    return reinterpret_cast<const Unaligned*>(address)->value;
}

// Asks the kernel about each page that it moves to outside `readable`. After a failure, every read gives
// zeros.
class Cursor {
public:
    explicit Cursor(uintptr_t start = 0, AddressRange readable = {}) : position(start), readable_(readable) {}

    uintptr_t position;

    bool ok() const { return ok_; }
    void fail() { ok_ = false; }

    template <class T>
    T next() {
        uintptr_t address = position;
        position += sizeof(T);
        ok_ = ok_ && reach(address) && reach(position - 1);
        return ok_ ? load<T>(address) : T{};
    }

    template <class T>
    T at(uintptr_t address) {
        position = address;
        return next<T>();
    }

    uint64_t unsigned_leb() { return leb(false); }
    int64_t signed_leb() { return static_cast<int64_t>(leb(true)); }

private:
    bool reach(uintptr_t address) {
        if (address / smallest_page == page_ || readable_.holds(address)) return true;
        page_ = address / smallest_page;
        return is_readable(address);
    }

    uint64_t leb(bool is_signed) {
        uint64_t value = 0;
        for (unsigned shift = 0; shift < 64; shift += 7) {
            auto byte = next<uint8_t>();
            value |= uint64_t{byte & 0x7Fu} << shift;
            if (byte & 0x80) continue;
            return is_signed && (byte & 0x40) && shift < 57 ? value | ~uint64_t{0} << (shift + 7) : value;
        }
        fail();
        return 0;
    }

    AddressRange readable_;
    uintptr_t page_ = UINTPTR_MAX;
    bool ok_ = true;
};

// How many of `count` sorted items come before the first one that `is_beyond(index)`.
template <class IsBeyond>
uint32_t count_up_to(uint32_t count, IsBeyond is_beyond) {
    uint32_t low = 0;
    while (low < count) {
        uint32_t middle = low + (count - low) / 2;
        if (is_beyond(middle)) {
            count = middle;
        } else {
            low = middle + 1;
        }
    }
    return low;
}

}  // namespace mxt

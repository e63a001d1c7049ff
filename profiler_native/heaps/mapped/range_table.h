// Address ranges that do not overlap, in order.
#pragma once

#include "shadowstack/base/slab.h"
#include "shadowstack/tree/native_modules.h"

namespace mxt {

// Whose memory something is. docs/format.md gives the names.
enum class Part : uint8_t {
    unexplained,
    gc,
    malloc,
    malloc_direct,
    runtime,
    stacks,
    files,
    other_mapped,
    tracer,
    handles,
    kinds
};

enum class AccountId : uint32_t {};

struct Range {
    uintptr_t start;
    uintptr_t end;
    uint64_t serial;  // Orders mappings that have had the same address.
    AccountId account;
    NativeModuleId module;  // Who mapped it.
    uint16_t born;
    Part part;
    bool in_use;  // False for a reservation.
};

// A treap, since a runtime that loads many types commits hundreds of thousands of single pages.
class RangeTable {
public:
    // The first range that ends after `address`, or null. It stays in place until it is erased.
    Range* first_after(uintptr_t address) const;

    // False when memory is refused.
    bool insert(const Range& range);
    void erase(uintptr_t start);

private:
    struct Entry {
        Range range;
        uint32_t left;  // Also links the unused entries.
        uint32_t right;
    };

    static uint64_t priority(uint32_t index) { return mix(mix(index) >> 29 ^ index); }

    Slab<Entry, Use::tables, 10, 22> entries_;
    uint32_t root_ = 0;
    uint32_t unused_ = 0;
};

}  // namespace mxt

// Pages of the managed heap that have held a live object since the last GC, and so can be read without asking
// the kernel first. That question would otherwise be most of the cost of an await.
#pragma once

#include "shadowstack/base/peek.h"
#include "shadowstack/base/system.h"

namespace mxt {

// Only callbacks may use it: no GC overlaps one of those.
class LivePages {
public:
    MXT_INLINE bool holds(uintptr_t address) { return slot_of(address).load(relaxed) == key_of(address); }

    MXT_INLINE void add(uintptr_t live_address) {
        if (!holds(live_address)) slot_of(live_address).store(key_of(live_address), relaxed);
    }

    // While the runtime is suspended.
    void clear() {
        for (auto& slot : slots_) slot.store(0, relaxed);
    }

private:
    static constexpr size_t capacity = 1024;

    static uintptr_t key_of(uintptr_t address) { return address | (smallest_page - 1); }
    std::atomic<uintptr_t>& slot_of(uintptr_t address) { return slots_[address / smallest_page % capacity]; }

    std::atomic<uintptr_t> slots_[capacity] = {};
};

inline LivePages live_pages;

}  // namespace mxt

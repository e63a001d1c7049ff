// An object's size from its method table, whose address is the ClassID. Asking the runtime for every object
// would cost as much as all the rest of counting it.
//
// Tested on .NET 6, 8, 9, 10 and 11. The first object of each class is checked against the runtime's answer,
// and after one disagreement the runtime is always asked.
#pragma once

#include "shadowstack/base/system.h"
#include "shadowstack/clr_internals/method_table.h"

namespace mxt {

class ObjectSizes {
public:
    static uint64_t aligned(uint64_t size) {
        return (size + sizeof(void*) - 1) & ~uint64_t{sizeof(void*) - 1};
    }

    MXT_INLINE static uint64_t read(uintptr_t object, uintptr_t type) {
        const auto& table = *reinterpret_cast<const MethodTable*>(type);
        if (!(table.flags >> 31)) return table.base_size;
        return aligned(table.base_size + uint64_t{element_count(object)} * table.element_size());
    }

    bool are_readable() const { return !has_disagreed_.load(relaxed); }

    void check(uintptr_t object, uintptr_t type, uint64_t true_size) {
        if (read(object, type) != true_size) has_disagreed_.store(true, relaxed);
    }

private:
    std::atomic<bool> has_disagreed_{false};
};

}  // namespace mxt

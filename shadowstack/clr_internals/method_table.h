// The start of a method table, which is what a class ID and an object's first word point at.
//
// Tested on .NET 6 and 8 to 11. `read` checks an address before anything else relies on it.
#pragma once

#include <algorithm>

#include "shadowstack/base/peek.h"

namespace mxt {

// 0 if the memory cannot be read.
inline uintptr_t peek_word(uintptr_t address, size_t index = 0) {
    uintptr_t word;
    return peek(address + index * sizeof word, word) ? word : 0;
}

struct MethodTable {
    uint32_t flags;  // With the top bit set, the low half is the size of an element.
    uint32_t base_size;
    uint32_t more_flags;
    uint16_t virtual_methods;
    uint16_t interfaces;
    uintptr_t parent;
    uintptr_t module;
    uintptr_t auxiliary_data;
    uintptr_t shared_part;  // The EEClass or, with a low bit set, another method table that has it.

    // Strings and arrays have elements. 0 for other types.
    uint32_t element_size() const { return flags >> 31 ? flags & 0xFFFF : 0; }
    bool is_array() const { return (flags & 0x800C0000) == 0x80080000; }

    // A generic class with its arguments, and not the definition or the form that shared code uses.
    bool is_instantiation() const { return (flags & 0x80000030) == 0x10; }

    // It has a reference type among its generic arguments, and so runs the code of another method table.
    bool shares_code() const { return shared_part & 3; }

    // The GC fills gaps with byte arrays of a type that has no base class.
    bool is_gap() const { return element_size() == 1 && !parent && base_size == 3 * sizeof(void*); }

    // Returns false unless `address` is a class's method table, which its EEClass points back at.
    bool read(uintptr_t address) {
        if (address % sizeof(void*) || !peek(address, *this)) return false;
        MethodTable canonical = *this;
        if (shared_part & 3 && !peek(address = shared_part & ~uintptr_t{3}, canonical)) return false;
        uintptr_t words[4];
        return peek(canonical.shared_part, words) && std::count(words, words + 4, address);
    }
};

inline bool is_system_object(uintptr_t type, uintptr_t core_library) {
    MethodTable table;
    return table.read(type) && !table.parent && table.module == core_library &&
           table.base_size == 3 * sizeof(void*);
}

// Stricter than `read`, for a word that could be anything: the head of an empty list also points back at
// itself.
inline bool derives_from_object(uintptr_t type, uintptr_t core_library) {
    constexpr unsigned most_bases = 1024;
    MethodTable table;
    for (unsigned bases = 0; bases < most_bases && table.read(type); bases++, type = table.parent) {
        if (!table.parent) return is_system_object(type, core_library);
    }
    return false;
}

// An array's or a string's length follows its method table, and a vector's elements follow that.
inline uint32_t element_count(uintptr_t object) {
    return *reinterpret_cast<const uint32_t*>(object + sizeof(void*));
}
inline constexpr uintptr_t first_element_offset = 2 * sizeof(void*);

// Whether an array starts at this address. The GC must not be moving objects.
inline bool is_array_at(uintptr_t object) {
    MethodTable table, array_class;
    return table.read(peek_word(object)) && table.is_array() && peek(table.parent, array_class) &&
           derives_from_object(table.parent, array_class.module);
}

}  // namespace mxt

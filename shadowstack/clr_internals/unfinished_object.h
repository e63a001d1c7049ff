// A sampling event comes after an object has its memory, but before its first word points to its class.
// Making a handle may look at that class, so it is lent to the object for that long.
//
// Tested on .NET 8, 9, 10 and 11. An object whose first word is already set is left alone.
#pragma once

#include <cstdint>

namespace mxt {

// Only for the thread that is allocating the object, during the event.
class LentClass {
public:
    LentClass(uintptr_t object, uintptr_t type)
        : class_field_(*reinterpret_cast<volatile uintptr_t*>(object)), was_blank_(class_field_ == 0) {
        if (was_blank_) class_field_ = type;
    }
    LentClass(const LentClass&) = delete;
    ~LentClass() {
        if (was_blank_) class_field_ = 0;
    }

private:
    volatile uintptr_t& class_field_;
    const bool was_blank_;
};

}  // namespace mxt

// The arrays in which a thread keeps its thread-static fields. The runtime reports them as other kinds of
// root.
//
// Tested on .NET 6 and 8 to 11. The way to them is found by searching a Thread for a word that leads to such
// an array. If none does, the arrays keep the runtime's kind. The GC must have stopped the program.
#pragma once

#include "shadowstack/base/vector.h"
#include "shadowstack/clr_internals/generic_statics.h"

namespace mxt {

class ThreadStatics {
public:
    explicit ThreadStatics(unsigned runtime_version) : has_one_array_(runtime_version >= 9) {}

    // Makes the other functions speak of this thread.
    void enter(uintptr_t thread);

    // From .NET 9, the array that holds all the others, which passes for a local variable. Otherwise 0.
    uintptr_t outer_array() const { return outer_array_; }

    // The arrays of fields: one for each class from .NET 9, and before that one for each module.
    void add_arrays(Vector<uintptr_t>& arrays) const;

    // What the offsets of a generic class's thread-static fields count from; 0 until the thread needs them.
    uintptr_t base(const GenericStatics& statics) const;

private:
    bool read_outer_array(uintptr_t thread, size_t slot);
    bool read_modules(uintptr_t thread, size_t slot);

    const bool has_one_array_;
    size_t slot_ = 0;
    uintptr_t outer_array_ = 0;
    OwnedVector<uintptr_t> parts_;  // The outer array's elements, or each module's storage.
};

}  // namespace mxt

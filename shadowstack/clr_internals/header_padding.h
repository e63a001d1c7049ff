// Four unused bytes in an object's header, which the GC moves with the object.
//
// Tested on .NET 6 and 8 to 11. A 64-bit header is 8 bytes long, and the runtime uses only its second half;
// a 32-bit one has no room. The padding is used only on those versions, and only while every new object has
// zeros there.
//
// The runtime calls these bytes m_alignpad, and only its debug builds read them, to assert that they are 0.
// The GC copies a header with its object, and clears it for a new one. A clone gets a header of its own.
#pragma once

#include "shadowstack/base/cursor.h"
#include "shadowstack/clr_internals/runtime_library.h"

namespace mxt {

class HeaderPadding {
public:
    void start(unsigned runtime_version) {
        is_ours_.store(sizeof(void*) == 8 && is_tested_runtime(runtime_version), relaxed);
    }

    bool is_ours() const { return is_ours_.load(relaxed); }

    static uintptr_t address_in(uintptr_t object) { return object - 8; }

    // The object must be new, so that no other thread can see it.
    void write(uintptr_t object, uint32_t value) {
        if (!is_ours()) return;
        auto& padding = *reinterpret_cast<uint32_t*>(address_in(object));
        if (padding) return is_ours_.store(false, relaxed);
        padding = value;
    }

private:
    std::atomic<bool> is_ours_{false};
};

}  // namespace mxt

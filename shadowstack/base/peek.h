// Reading memory that may not be there.
#pragma once

#include <cstddef>
#include <cstdint>

namespace mxt {

// No system has smaller pages, so this much is readable or not as a whole.
inline constexpr uintptr_t smallest_page = 4096;

struct AddressRange {
    uintptr_t start = 0;
    uintptr_t size = 0;

    bool holds(uintptr_t address) const { return address - start < size; }
};

// These cost a system call, leave errno alone and are safe in signal handlers.
bool is_readable(uintptr_t address);
bool peek_bytes(uintptr_t address, void* into, size_t size);

template <class T>
bool peek(uintptr_t address, T& into) {
    return peek_bytes(address, &into, sizeof(T));
}

// While one of these exists, its thread tests each page once and then reads it without the kernel. Use it
// only around reads of memory that stays mapped, such as the loader heaps of a module that cannot unload.
class LastingPages {
public:
    LastingPages();
    ~LastingPages();
    LastingPages(const LastingPages&) = delete;

    bool is_readable(uintptr_t address);

private:
    static constexpr size_t capacity = 4096;

    LastingPages* outer_;
    uintptr_t* pages_;  // Null when memory is refused.
};

}  // namespace mxt

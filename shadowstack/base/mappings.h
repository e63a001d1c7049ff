// The kernel's list of this process's mappings, read with no lock, no malloc and little stack.
#pragma once

#include <cstddef>
#include <cstdint>

namespace mxt {

struct Mapping {
    uintptr_t start;
    uintptr_t end;
    uintptr_t file_start;  // Where the first page of its file is mapped, or 0.
    bool executable;
};

inline constexpr size_t path_capacity = 4096;

// Slow: the time grows with the number of mappings. `path` holds `path_capacity` bytes, or is null.
bool find_mapping(uintptr_t address, Mapping& found, char* path);

}  // namespace mxt

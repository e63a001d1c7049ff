// What the program's allocator says of itself.
#pragma once

#include "profiler_native/model/measures.h"

namespace mxt {

// Call before the writer starts, which must not wait for the loader. Returns "glibc" or a library's path.
const char* find_allocator();

bool is_glibc_malloc();

struct AllocatorFigures {
    int64_t in_use;
    int64_t free;
};

// Takes the allocator's locks, and in glibc visits every free block. Leaves the figures alone if the
// allocator gives none.
void read_allocator(AllocatorFigures& figures);

}  // namespace mxt

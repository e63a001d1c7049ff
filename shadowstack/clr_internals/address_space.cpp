#include "shadowstack/clr_internals/address_space.h"

#include <unistd.h>

#include <algorithm>
#include <cstring>

#include "shadowstack/clr_internals/handle_table.h"
#include "shadowstack/clr_internals/runtime_library.h"

namespace mxt {

bool is_runtime_library(const char* path) {
    return strstr(path, "/libcoreclr.so") || strstr(path, "/libclrgc");
}

bool is_runtime_code_file(const char* path) {
    return strstr(path, "/memfd:doublemapper") == path || strstr(path, "/dev/shm/shm-dotnet-") == path;
}

// Loader heaps and code heaps are reserved in steps below 2 MB. The exception is up to 2 GB near libcoreclr,
// which is taken before a profiler is loaded. A segment of the handle table is reserved with room to align
// it.
bool is_gc_reservation(uint64_t size) {
    if (!runtime_address()) return size >= 4ull << 30;
    return size >= 2ull << 20 ||
           (size > HandleSegment::size && size + getpagesize() == 2 * HandleSegment::size);
}

// The runtime keeps reserved pages out of core dumps, and puts them back in as it commits them.
bool is_runtime_reservation(const char* vm_flags) { return strstr(vm_flags, " dd"); }

// With 64 bits, code is kept within reach of a 32-bit jump to the runtime. With 32 bits everything is within
// reach, and only the GC reserves a megabyte or more at once.
bool is_code_reservation(uintptr_t start, uintptr_t end) {
    if (sizeof(void*) == 4) return end - start < 1u << 20;
    return std::max(start, runtime_address()) - std::min(start, runtime_address()) < 1u << 31;
}

}  // namespace mxt

// The memory figures of the process's control group, version 1 or 2.
#pragma once

#include <cstdint>

namespace mxt {

// 0 stands for unknown, and for no limit.
struct CgroupFigures {
    int64_t usage;
    int64_t limit;
    int64_t page_cache;  // What the kernel can drop, so not shared memory.
    int64_t shared;      // Shared memory, and files in a tmpfs.
};

// Of the process's group and those above it, the one with the lowest limit.
CgroupFigures read_cgroup();

// How many more bytes the process can take before a cgroup or the machine runs out. Page cache counts as
// free.
int64_t memory_room();

}  // namespace mxt

// Reads /proc/self/smaps, one mapping at a time.
#pragma once

#include "shadowstack/mappings.h"
#include "shadowstack/vector.h"

namespace mxt {

// In KiB, as the kernel gives them.
struct Usage {
    enum Figure { rss, pss, private_dirty, private_clean, shared, swap, figures };

    uint64_t of[figures];
};

struct KernelMapping {
    uintptr_t start;
    uintptr_t end;
    int protection;
    bool has_file;
    bool reads_randomly;
    bool avoids_huge_pages;
    bool stays_out_of_dumps;
    Usage usage;
    char path[path_capacity];
};

class Smaps {
public:
    // Returns false if the kernel has no such file.
    bool open();

    // Returns false, and closes the file, at the end.
    bool next(KernelMapping& mapping);

private:
    char* next_line();

    int file_ = -1;
    OwnedVector<char> text_;
    size_t position_ = 0;
};

}  // namespace mxt

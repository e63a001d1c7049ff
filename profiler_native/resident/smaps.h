// Reads /proc/self/smaps.
#pragma once

#include "shadowstack/base/mappings.h"
#include "shadowstack/base/vector.h"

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
    bool is_runtime_reservation;
    Usage usage;
    size_t path_offset;
    const char* path;  // Valid until the next reading.
};

class Smaps {
public:
    // Newer kernels go back to a mapping that has grown while they counted its pages, and the thread that
    // grows it waits for each count. So this gives up, and returns false, after `most_repeats` in a row.
    bool read(unsigned most_repeats);

    // In address order. The one at `end()` is blank.
    const KernelMapping* begin() const { return mappings_.begin(); }
    const KernelMapping* end() const { return mappings_.end() - 1; }

private:
    char* next_line();
    bool next(KernelMapping& mapping);
    bool read_all(unsigned most_repeats);

    int file_ = -1;
    OwnedVector<char> text_;
    size_t position_ = 0;
    OwnedVector<KernelMapping> mappings_;
    OwnedVector<char> paths_;  // Each is ended by a zero.
};

}  // namespace mxt

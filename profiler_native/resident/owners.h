// Divides the kernel's mappings among their owners. The kernel joins neighbours that look alike, so one
// mapping can hold a library's zeroed data, a large malloc block and a thread's stack.
#pragma once

#include "profiler_native/capture/mappings/thread_stacks.h"
#include "profiler_native/resident/smaps.h"
#include "shadowstack/base/strings.h"

namespace mxt {

struct Piece {
    uintptr_t start;
    uintptr_t end;
    Part part;
    StringId name;
    AccountId account;
    uint64_t weight;  // Its share of what the mapping has resident.
};

// Asks the kernel which pages of one mapping are resident, a window at a time.
class Residency {
public:
    void enter(uintptr_t mapping_end);
    bool has(uintptr_t page);
    uint64_t count(uintptr_t start, uintptr_t end);

    const uintptr_t page_size = static_cast<uintptr_t>(getpagesize());

private:
    static constexpr size_t window_pages = 4096;

    uintptr_t limit_ = 0;
    uintptr_t start_ = 0;
    uintptr_t end_ = 0;
    unsigned char pages_[window_pages];
};

class Owners {
public:
    // Starts a pass over all mappings. Returns false if the mapped heap could not be read.
    bool begin();

    // Call with every mapping in address order. There are no pieces if nothing is resident or swapped.
    const Vector<Piece>& divide(const KernelMapping& mapping, const KernelMapping& next);

private:
    void add(uintptr_t start, uintptr_t end, Part part, const char* name = "", AccountId account = {});
    AccountId stack_account_within(uintptr_t start, uintptr_t end) const;
    Part runtime_part(const KernelMapping& mapping, const KernelMapping& next) const;
    void add_unclaimed(const KernelMapping& mapping, uintptr_t start, uintptr_t end);
    uintptr_t find_direct_block(uintptr_t start, uintptr_t end, uintptr_t& size);
    void weigh();

    OwnedVector<Range> ranges_;
    const Range* range_ = nullptr;
    OwnedVector<StackOwner> stack_owners_;
    OwnedVector<Piece> pieces_;
    Residency residency_;
    bool has_glibc_malloc_ = false;
    bool missed_runtime_start_ = false;
    Part by_neighbours_ = Part::unexplained;

    // What the previous mapping says of the one that starts where it ends.
    uintptr_t previous_end_ = 0;
    Part follower_ = Part::unexplained;
    const char* follower_name_ = "";
    bool follows_runtime_ = false;
};

}  // namespace mxt

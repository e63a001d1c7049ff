#include "profiler_native/resident/owners.h"

#include <sys/mman.h>

#include <algorithm>

#include "profiler_native/capture/mappings/libraries.h"
#include "profiler_native/capture/mappings/mapped_heap.h"
#include "profiler_native/model/given_names.h"
#include "profiler_native/resident/allocator.h"
#include "shadowstack/base/peek.h"
#include "shadowstack/clr_internals/address_space.h"
#include "shadowstack/clr_internals/handle_table.h"
#include "shadowstack/clr_internals/runtime_library.h"

// Where this library's zeroed data ends.
extern "C" __attribute__((visibility("hidden"))) char _end[];

namespace mxt {
namespace {

constexpr uintptr_t largest_guard = 64 << 10;

bool starts_with(const char* text, const char* start) { return strncmp(text, start, strlen(start)) == 0; }

// For a mapping whose name says whose it is.
Part part_by_name(const KernelMapping& mapping) {
    const char* path = mapping.path;
    if (is_runtime_code_file(path)) return Part::runtime;
    if (strstr(path, "/libmixedtrace.so")) return Part::tracer;
    for (const char* shared_memory : {"/memfd:", "/dev/zero", "/SYSV", "[anon_shmem:"}) {
        if (starts_with(path, shared_memory)) return Part::other_mapped;
    }
    if (mapping.has_file || starts_with(path, "[v") || starts_with(path, "[sig")) return Part::files;
    if (starts_with(path, "[stack")) return Part::stacks;
    return Part::unexplained;
}

// glibc's heaps for other threads lie at multiples of their largest size, and start with the address of
// their arena, which lies at the start of such a heap.
bool is_glibc_arena(uintptr_t start) {
    constexpr uintptr_t alignment = sizeof(void*) == 8 ? 64 << 20 : 1 << 20;
    uintptr_t arena;
    return start % alignment == 0 && peek(start, arena) && arena > alignment &&
           arena % alignment < smallest_page;
}

// glibc gives a large block a mapping of its own, which starts with a zero and its size plus 2.
uintptr_t direct_block_size(uintptr_t start, uintptr_t end) {
    uintptr_t header[2];
    bool is_block = peek(start, header) && !header[0] && header[1] % smallest_page == 2;
    return is_block && header[1] - 2 <= end - start ? header[1] - 2 : 0;
}

}  // namespace

void Residency::enter(uintptr_t mapping_end) {
    limit_ = mapping_end;
    start_ = end_ = 0;
}

bool Residency::has(uintptr_t page) {
    if (page < start_ || page >= end_) {
        start_ = page;
        end_ = page + std::min<uintptr_t>(limit_ - page, window_pages * page_size);
        if (mincore(reinterpret_cast<void*>(page), end_ - page, pages_) != 0)
            memset(pages_, 0, sizeof pages_);
    }
    return pages_[(page - start_) >> __builtin_ctzl(page_size)] & 1;
}

uint64_t Residency::count(uintptr_t start, uintptr_t end) {
    uint64_t resident = 0;
    for (uintptr_t page = start; page < end; page += page_size) resident += has(page);
    return resident;
}

bool Owners::begin() {
    update_libraries();
    previous_end_ = 0;
    has_glibc_malloc_ = is_glibc_malloc();
    bool copied = copy_ranges(ranges_) && copy_stack_owners(stack_owners_);
    range_ = ranges_.begin();
    missed_runtime_start_ =
        runtime_address() &&
        std::none_of(ranges_.begin(), ranges_.end(), [](auto& range) { return range.part == Part::gc; });
    return copied;
}

void Owners::add(uintptr_t start, uintptr_t end, Part part, const char* name, AccountId account) {
    uintptr_t first = start;
    while (start < end && is_handle_segment(start)) start = std::min(start + HandleSegment::size, end);
    if (first < start) pieces_.push({first, start, Part::handles, {}, {}, 1});
    if (part == Part::files && account == AccountId{}) account = library_account_at(start);
    if (part == Part::stacks && account == AccountId{}) account = stack_account_within(start, end);
    if (start < end) pieces_.push({start, end, part, intern_given_name(name, "(other files)"), account, 1});
}

AccountId Owners::stack_account_within(uintptr_t start, uintptr_t end) const {
    const StackOwner* owner = std::partition_point(stack_owners_.begin(), stack_owners_.end(),
                                                   [=](const StackOwner& one) { return one.handle < start; });
    return owner != stack_owners_.end() && owner->handle < end ? owner->account : AccountId{};
}

uintptr_t Owners::find_direct_block(uintptr_t start, uintptr_t end, uintptr_t& size) {
    constexpr unsigned most_probes = 512;
    constexpr uintptr_t usual_least = 128 << 10;
    if ((size = direct_block_size(start, end))) return start;
    unsigned probes = 0;
    for (uintptr_t page = start; end - page >= usual_least && probes < most_probes;
         page += residency_.page_size) {
        if (!residency_.has(page)) continue;
        probes++;
        if ((size = direct_block_size(page, end))) return page;
    }
    size = 0;
    return end;
}

// If the runtime's reservations were not seen being made, its memory is known by what is left of them beside
// it.
Part Owners::runtime_part(const KernelMapping& mapping, const KernelMapping& next) const {
    if (!missed_runtime_start_) return Part::unexplained;
    if (mapping.protection & PROT_EXEC) return Part::runtime;
    bool borders_reservation = (next.start == mapping.end && next.is_runtime_reservation) ||
                               (mapping.start == previous_end_ && follows_runtime_);
    if (!borders_reservation && !mapping.is_runtime_reservation) return Part::unexplained;
    return is_code_reservation(mapping.start, next.end) ? Part::runtime : Part::gc;
}

// libc and the loader map memory without passing through the interposer.
void Owners::add_unclaimed(const KernelMapping& mapping, uintptr_t start, uintptr_t end) {
    if (start == end) return;
    Part named = part_by_name(mapping);
    if (named != Part::unexplained) return add(start, end, named, mapping.path);
    if (strcmp(mapping.path, "[heap]") == 0) return add(start, end, Part::malloc, mapping.path);
    if (mapping.reads_randomly) return add(start, end, Part::tracer);
    if (has_glibc_malloc_ && is_glibc_arena(start)) return add(start, end, Part::malloc);

    Part part = start == previous_end_ ? follower_ : Part::unexplained;
    // Newer kernels mark stacks, which also keeps them from joining anything else.
    if (mapping.avoids_huge_pages && (has_glibc_malloc_ || part == Part::stacks))
        return add(start, end, Part::stacks);
    if (part == Part::unexplained && by_neighbours_ != Part::unexplained && !direct_block_size(start, end))
        return add(start, end, by_neighbours_);
    if (!has_glibc_malloc_ && part == Part::unexplained) part = Part::malloc;
    const char* name = part == Part::files || part == Part::tracer ? follower_name_ : "";
    if (part == Part::tracer) {
        uintptr_t own_end = std::clamp(Pages(_end, 0).end, start, end);
        add(start, own_end, part, name);
        start = own_end;
    }
    while (start < end) {
        uintptr_t size = 0;
        uintptr_t block = has_glibc_malloc_ ? find_direct_block(start, end, size) : end;
        add(start, block, part, name);
        add(block, block + size, Part::malloc_direct);
        start = block + size;
        part = by_neighbours_;
        name = "";
    }
}

void Owners::weigh() {
    uint64_t total = 0;
    for (Piece& piece : pieces_) total += piece.weight = residency_.count(piece.start, piece.end);
    if (total) return;
    for (Piece& piece : pieces_) piece.weight = (piece.end - piece.start) / residency_.page_size;
}

const Vector<Piece>& Owners::divide(const KernelMapping& mapping, const KernelMapping& next) {
    pieces_.clear();
    by_neighbours_ = runtime_part(mapping, next);
    while (range_ != ranges_.end() && range_->end <= mapping.start) range_++;
    bool is_claimed = range_ != ranges_.end() && range_->start < mapping.end;
    Part named = part_by_name(mapping);
    if (mapping.usage.of[Usage::rss] || mapping.usage.of[Usage::swap]) {
        residency_.enter(mapping.end);
        uintptr_t at = mapping.start;
        for (const Range* range = range_; range != ranges_.end() && range->start < mapping.end; range++) {
            uintptr_t start = std::max(range->start, at);
            add_unclaimed(mapping, at, start);
            at = std::min(range->end, mapping.end);
            const char* mapper = range->module == NativeModuleId{} ? "" : native_module(range->module).path;
            // An allocator or a pool can use a file as well.
            bool is_file = named == Part::files || named == Part::runtime;
            Part part = is_file && range->part != Part::malloc ? named : range->part;
            bool has_own_name = *mapping.path && !starts_with(mapping.path, "/dev/zero");
            add(start, at, part, has_own_name ? mapping.path : mapper, range->account);
        }
        add_unclaimed(mapping, at, mapping.end);
        if (pieces_.size() > 1) weigh();
    }

    previous_end_ = is_claimed ? 0 : mapping.end;
    follower_ = Part::unexplained;
    follows_runtime_ = mapping.is_runtime_reservation || (pieces_.size() == 1 && pieces_[0].part == Part::gc);
    if (mapping.has_file && mapping.protection & PROT_WRITE && named != Part::runtime) {
        // A library's zeroed data follows the rest of it.
        follower_ = named;
        follower_name_ = mapping.path;
    } else if (!mapping.has_file && !mapping.protection && !follows_runtime_ &&
               mapping.end - mapping.start <= largest_guard) {
        follower_ = Part::stacks;
    }
    return pieces_;
}

}  // namespace mxt

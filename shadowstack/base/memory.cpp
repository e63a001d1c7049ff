#include <cstring>
#include <utility>

#include "shadowstack/base/memory.h"

#include <sys/mman.h>

#include "shadowstack/base/system.h"

namespace mxt {
namespace {

std::atomic<uint64_t> cap{default_memory_cap};
std::atomic<size_t> total_bytes{0};
std::atomic<size_t> stack_bytes{0};
std::atomic<size_t> count_bytes{0};

constexpr size_t spare_bytes = 8 << 20;
MXT_THREAD_LOCAL SparePages* spare_pages;

// The raw calls bypass the interposed ones.
#ifdef SYS_mmap2
constexpr long mmap_call = SYS_mmap2;
#else
constexpr long mmap_call = SYS_mmap;
#endif

// A release is passed as its two's complement.
void account(size_t bytes, Use use) {
    total_bytes.fetch_add(bytes, relaxed);
    if (use == Use::stacks) stack_bytes.fetch_add(bytes, relaxed);
    if (use == Use::counts) count_bytes.fetch_add(bytes, relaxed);
}

bool is_never_refused(Use use) { return use == Use::essential || use == Use::counts; }

void* map(size_t bytes, int sharing) {
    KeepErrno keep;
#ifdef MXT_SANITIZED
    // Sanitizers must see mappings come and go.
    (void)mmap_call;
    void* pages = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, sharing | MAP_ANONYMOUS, -1, 0);
#else
    void* pages = reinterpret_cast<void*>(
        syscall(mmap_call, nullptr, bytes, PROT_READ | PROT_WRITE, sharing | MAP_ANONYMOUS, -1, 0L));
#endif
    if (pages == MAP_FAILED) return nullptr;
    // The flag keeps the kernel from merging these pages with the program's, and marks them in smaps.
    syscall(SYS_madvise, pages, bytes, MADV_RANDOM);
    return pages;
}

void unmap(void* pages, size_t bytes) {
    KeepErrno keep;
    if (bytes) syscall(SYS_munmap, pages, bytes);
}

void* take_spare(size_t bytes, Use use) {
    return is_never_refused(use) && spare_pages ? spare_pages->take(bytes) : nullptr;
}

}  // namespace

void set_memory_cap(uint64_t bytes) { cap.store(bytes, relaxed); }

uint64_t memory_cap() { return cap.load(relaxed); }

size_t mapped_bytes() { return total_bytes.load(relaxed); }

bool fits(size_t bytes, Use use) {
    uint64_t limit = cap.load(relaxed);
    if (is_never_refused(use)) return true;
    if (use == Use::stacks) {
        uint64_t stacks = stack_bytes.load(relaxed) + bytes;
        if (stacks > limit / 4 || stacks + count_bytes.load(relaxed) > limit / 2) return false;
    }
    return total_bytes.load(relaxed) + bytes <= (use == Use::blocks ? limit - limit / 8 : limit);
}

void* map_pages(size_t bytes, Use use) {
    if (!fits(bytes, use)) return nullptr;
    void* pages = map(bytes, MAP_PRIVATE);
    if (!pages) pages = take_spare(bytes, use);
    if (pages) account(bytes, use);
    return pages;
}

void* map_shared_pages(size_t bytes) {
    void* pages = map(bytes, MAP_SHARED);
    if (pages) account(bytes, Use::essential);
    return pages;
}

void populate_pages(void* pages, size_t bytes) {
    constexpr long populate_write = 23;  // From Linux 5.14.
    KeepErrno keep;
    syscall(SYS_madvise, pages, bytes, populate_write);
}

void unmap_pages(void* pages, size_t bytes, Use use) {
    if (!pages) return;
    unmap(pages, bytes);
    account(0 - bytes, use);
}

void* resize_pages(void* pages, size_t old_bytes, size_t new_bytes, Use use) {
    if (!pages) return map_pages(new_bytes, use);
    if (new_bytes > old_bytes && !fits(new_bytes - old_bytes, use)) return nullptr;
    KeepErrno keep;
    long flags = MREMAP_MAYMOVE;
    void* target = nullptr;
#ifdef MXT_SANITIZED
    // Sanitizers do not see mremap, and would take the new pages for those that another thread had there.
    target = mmap(nullptr, new_bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    flags |= MREMAP_FIXED;
#endif
    void* moved = reinterpret_cast<void*>(syscall(SYS_mremap, pages, old_bytes, new_bytes, flags, target));
    if (moved == MAP_FAILED) {
        if (new_bytes < old_bytes || !(moved = take_spare(new_bytes, use))) return nullptr;
        memcpy(moved, pages, old_bytes);
        unmap(pages, old_bytes);
    }
    account(new_bytes - old_bytes, use);
    return moved;
}

SparePages::SparePages() {
    refill();
    spare_pages = this;
}

SparePages::~SparePages() {
    spare_pages = nullptr;
    unmap(start_, size_);
}

bool SparePages::refill() {
    if (void* fresh = size_ < spare_bytes ? map(spare_bytes, MAP_PRIVATE) : nullptr) {
        unmap(start_, size_);
        start_ = static_cast<char*>(fresh);
        size_ = spare_bytes;
    }
    return size_ >= spare_bytes / 2;
}

void* SparePages::take(size_t bytes) {
    auto page = static_cast<size_t>(getpagesize());
    if (bytes > size_) return nullptr;
    bytes = (bytes + page - 1) / page * page;
    size_ -= bytes;
    return std::exchange(start_, start_ + bytes);
}

}  // namespace mxt

#include "shadowstack/base/memory.h"

#include <sys/mman.h>

#include "shadowstack/base/system.h"

namespace mxt {
namespace {

std::atomic<uint64_t> cap{default_memory_cap};
std::atomic<size_t> total_bytes{0};
std::atomic<size_t> stack_bytes{0};
std::atomic<size_t> count_bytes{0};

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

}  // namespace

void set_memory_cap(uint64_t bytes) { cap.store(bytes, relaxed); }

uint64_t memory_cap() { return cap.load(relaxed); }

size_t mapped_bytes() { return total_bytes.load(relaxed); }

bool fits(size_t bytes, Use use) {
    uint64_t limit = cap.load(relaxed);
    if (use == Use::essential || use == Use::counts) return true;
    if (use == Use::stacks) {
        uint64_t stacks = stack_bytes.load(relaxed) + bytes;
        if (stacks > limit / 4 || stacks + count_bytes.load(relaxed) > limit / 2) return false;
    }
    return total_bytes.load(relaxed) + bytes <= (use == Use::blocks ? limit - limit / 8 : limit);
}

static void* map(size_t bytes, Use use, int sharing) {
    if (!fits(bytes, use)) return nullptr;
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
    account(bytes, use);
    return pages;
}

void* map_pages(size_t bytes, Use use) { return map(bytes, use, MAP_PRIVATE); }
void* map_shared_pages(size_t bytes) { return map(bytes, Use::essential, MAP_SHARED); }

void populate_pages(void* pages, size_t bytes) {
    constexpr long populate_write = 23;  // From Linux 5.14.
    KeepErrno keep;
    syscall(SYS_madvise, pages, bytes, populate_write);
}

void unmap_pages(void* pages, size_t bytes, Use use) {
    if (!pages) return;
    KeepErrno keep;
    syscall(SYS_munmap, pages, bytes);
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
    if (moved == MAP_FAILED) return nullptr;
    account(new_bytes - old_bytes, use);
    return moved;
}

}  // namespace mxt

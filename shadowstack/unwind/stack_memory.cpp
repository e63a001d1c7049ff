#include "shadowstack/unwind/stack_memory.h"

#include <pthread.h>
#include <sys/auxv.h>

namespace mxt {
namespace {

bool is_first_thread() { return current_thread_id() == syscall(SYS_getpid); }

}  // namespace

// The kernel puts its random bytes above the first thread's frames. glibc and musl put every other
// thread's descriptor above that thread's.
void StackMemory::adopt() {
    constexpr uintptr_t largest_stack = 1 << 30;
    low_ = is_first_thread() ? getauxval(AT_RANDOM) : (uintptr_t)pthread_self();  // A number or a pointer.
    size_ = 0;
    floor_ = low_ > largest_stack ? low_ - largest_stack : 0;
}

// A guard page or a gap separates the stack from whatever lies below.
bool StackMemory::learn(uintptr_t address) {
    if (address <= floor_ || address >= low_) return is_known(address);
    uintptr_t first_page = address & ~(smallest_page - 1);
    if (!is_readable(first_page)) return false;
    for (uintptr_t page = first_page + smallest_page; page < low_; page += smallest_page) {
        if (is_readable(page)) continue;
        floor_ = page;
        return false;
    }
    size_ += low_ - first_page;
    low_ = first_page;
    return true;
}

#ifdef __GLIBC__
bool StackMemory::starts_thread(uintptr_t) const { return false; }
#else
bool StackMemory::starts_thread(uintptr_t sp) const {
    constexpr uintptr_t reach = 24 * sizeof sp;
    if (!is_first_thread()) {
        // musl's version neither allocates nor locks.
        pthread_attr_t attributes;
        void* low;
        size_t size;
        return pthread_getattr_np(pthread_self(), &attributes) == 0 &&
               pthread_attr_getstack(&attributes, &low, &size) == 0 &&
               reinterpret_cast<uintptr_t>(low) + size - sp < reach;
    }
    // The kernel left the arguments just above.
    for (uintptr_t slot = sp; slot < sp + reach && is_known(slot); slot += sizeof sp) {
        if (load<const char*>(slot) == program_invocation_name) return true;
    }
    return false;
}
#endif

}  // namespace mxt

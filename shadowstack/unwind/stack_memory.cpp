#include "shadowstack/unwind/stack_memory.h"

#include <pthread.h>
#include <sys/auxv.h>

namespace mxt {

// The kernel puts its random bytes above the first thread's frames. glibc and musl put every other
// thread's descriptor above that thread's.
void StackMemory::adopt() {
    constexpr uintptr_t largest_stack = 1 << 30;
    bool is_first = current_thread_id() == syscall(SYS_getpid);
    low_ = is_first ? getauxval(AT_RANDOM) : reinterpret_cast<uintptr_t>(pthread_self());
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

}  // namespace mxt

#include "shadowstack/base/futex.h"

#include <limits.h>

namespace mxt {
namespace {
constexpr long futex_wait_private = 128, futex_wake_private = 129;
}

uint32_t FutexCounter::advance() {
    KeepErrno keep;
    uint32_t value = value_.fetch_add(1, std::memory_order_acq_rel) + 1;
    syscall(SYS_futex, &value_, futex_wake_private, static_cast<long>(INT_MAX));
    return value;
}

bool FutexCounter::wait_for(uint32_t value, uint64_t microseconds) {
    KeepErrno keep;
    uint64_t deadline = clock_microseconds() + microseconds;
    for (;;) {
        uint32_t current = get();
        if (static_cast<int32_t>(current - value) >= 0) return true;
        uint64_t now = clock_microseconds();
        if (now >= deadline) return false;
        long timeout[2] = {static_cast<long>((deadline - now) / one_second),
                           static_cast<long>((deadline - now) % one_second * 1000)};
        syscall(SYS_futex, &value_, futex_wait_private, static_cast<long>(current), timeout);
    }
}

bool lock_within(SpinLock& lock, uint64_t microseconds) {
    uint64_t deadline = clock_microseconds() + microseconds;
    for (unsigned attempt = 0; !lock.try_lock(); attempt++) {
        if (clock_microseconds() >= deadline) return false;
        back_off(attempt);
    }
    return true;
}

}  // namespace mxt

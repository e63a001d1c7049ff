// How one thread waits for another.
#pragma once

#include "shadowstack/base/system.h"

namespace mxt {

inline constexpr uint64_t one_second = 1000000;

// A number that only rises, and that threads can sleep on. Safe in signal handlers.
class FutexCounter {
public:
    uint32_t get() const { return value_.load(acquire); }
    uint32_t advance();

    // Sleeps until the number has reached `value`. Returns false if the time ran out first.
    bool wait_for(uint32_t value, uint64_t microseconds);

private:
    std::atomic<uint32_t> value_{0};
};

// For a condition that nobody announces. Returns false if the time ran out first.
template <class Condition>
bool poll_until(Condition holds, uint64_t microseconds) {
    uint64_t start = clock_microseconds();
    while (!holds()) {
        if (clock_microseconds() - start > microseconds) return false;
        FutexCounter().wait_for(1, one_second / 200);
    }
    return true;
}

// For a lock whose holder waits for something outside the recorder, such as a disk. Returns false, without
// the lock, if the time ran out.
bool lock_within(SpinLock& lock, uint64_t microseconds);

}  // namespace mxt

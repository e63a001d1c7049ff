// The tracer's own threads, and how others wait for them. Every wait has a limit.
#pragma once

#include "shadowstack/base/system.h"

namespace mxt {

// Declared as a constant. The thread is detached, has all signals blocked and is not charged to the program.
struct OwnThread {
    const char* name;
    void (*run)();

    // Returns an errno value.
    int start() const;
};

// Never more than the kernel counts: a thread joins this late and leaves it early.
int own_thread_count();

// Gives the calling thread an empty descriptor table of its own, where the kernel allows. The program then
// cannot close its files, and sees the same descriptor numbers as it would untraced.
void use_private_descriptors();

// Whether that has been refused.
bool shares_descriptors();

// A number that only rises. Safe in signal handlers.
class FutexCounter {
public:
    uint32_t get() const { return value_.load(acquire); }
    uint32_t advance();

    // Returns false if the time ran out first.
    bool wait_for(uint32_t value, uint64_t microseconds);

private:
    std::atomic<uint32_t> value_{0};
};

inline constexpr uint64_t one_second = 1000000;

// Returns false, without the lock, if the time ran out.
bool lock_within(SpinLock& lock, uint64_t microseconds);

}  // namespace mxt

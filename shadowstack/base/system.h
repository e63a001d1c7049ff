// Small wrappers around the kernel, for code that runs in the middle of the program's own calls.
#pragma once

#include <errno.h>
#include <sched.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include <atomic>
#include <cstdint>

#define MXT_LIKELY(condition) __builtin_expect(!!(condition), 1)
#define MXT_UNLIKELY(condition) __builtin_expect(!!(condition), 0)
#define MXT_INLINE inline __attribute__((always_inline))
#define MXT_NOINLINE __attribute__((noinline))
// For functions that read stack slots and tables which belong to other code.
#define MXT_UNCHECKED __attribute__((no_sanitize("address", "thread")))
#define MXT_EXPORT extern "C" __attribute__((visibility("default")))
#ifdef __GLIBC__
// The other models can call malloc. Keep these variables few: dlopen has little room for them.
#define MXT_THREAD_LOCAL __thread __attribute__((tls_model("initial-exec")))
#else
// musl refuses to dlopen a library with initial-exec variables, and its other models never call malloc.
#define MXT_THREAD_LOCAL __thread
#endif

namespace mxt {

inline constexpr auto relaxed = std::memory_order_relaxed;
inline constexpr auto acquire = std::memory_order_acquire;
inline constexpr auto release = std::memory_order_release;

class KeepErrno {
public:
    ~KeepErrno() { errno = saved_; }

private:
    int saved_ = errno;
};

inline pid_t current_thread_id() { return static_cast<pid_t>(syscall(SYS_gettid)); }

inline uint64_t clock_microseconds(clockid_t clock = CLOCK_MONOTONIC) {
    timespec now;
    clock_gettime(clock, &now);
    return static_cast<uint64_t>(now.tv_sec) * 1000000 + static_cast<uint64_t>(now.tv_nsec) / 1000;
}

// One step of waiting for another thread. It ends up sleeping, because yielding does not let a
// thread of lower priority run. The raw call is no cancellation point.
inline void back_off(unsigned attempt) {
    if (attempt < 64) return;
    KeepErrno keep;
    long pause[2] = {0, 50000};
    if (attempt < 96) {
        sched_yield();
    } else {
        syscall(SYS_nanosleep, pause, nullptr);
    }
}

// For short sections that call nothing which could wait.
class SpinLock {
public:
    bool try_lock() { return !held_.exchange(true, acquire); }
    void lock() {
        for (unsigned attempt = 0; MXT_UNLIKELY(!try_lock());) {
            while (held_.load(relaxed)) back_off(attempt++);
        }
    }
    void unlock() { held_.store(false, release); }

private:
    std::atomic<bool> held_{false};
};

class Locked {
public:
    explicit Locked(SpinLock& lock) : lock_(lock) { lock_.lock(); }
    Locked(const Locked&) = delete;
    ~Locked() { lock_.unlock(); }

private:
    SpinLock& lock_;
};

enum Access { for_reading, for_writing };

// For memory that is used in order. What is fetched may be past its end.
template <Access access>
MXT_INLINE void prefetch_after(const void* address) {
    constexpr uintptr_t bytes_ahead = 512;
    __builtin_prefetch(reinterpret_cast<const void*>(reinterpret_cast<uintptr_t>(address) + bytes_ahead),
                       access);
}

// The high bits are the best mixed.
MXT_INLINE uint64_t mix(uint64_t value) { return value * 0x9E3779B97F4A7C15ull; }
MXT_INLINE uint64_t mix(uint64_t first, uint64_t second) {
    return mix(first) + second * 0xC2B2AE3D27D4EB4Full;
}

}  // namespace mxt

#include "profiler_native/model/own_thread.h"

#include <limits.h>
#include <pthread.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/resource.h>

#include "profiler_native/model/switches.h"

namespace mxt {

namespace {
std::atomic<int> running{0};
std::atomic<bool> is_sharing{false};
}  // namespace

int own_thread_count() { return running.load(); }

int OwnThread::start() const {
    // The default can be tiny: musl's, or one that the program or `ulimit -s` has set.
    constexpr size_t smallest_stack = 1 << 20;
    Untracked untracked;
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    pthread_attr_t attributes;
    size_t stack_size = 0;
    pthread_attr_init(&attributes);
    pthread_attr_getstacksize(&attributes, &stack_size);
    if (stack_size < smallest_stack) pthread_attr_setstacksize(&attributes, smallest_stack);
    pthread_t thread;
    int error = pthread_create(
        &thread, &attributes,
        [](void* argument) -> void* {
            this_thread.untracked = true;
            syscall(SYS_prctl, PR_SET_NAME, static_cast<const OwnThread*>(argument)->name, 0L, 0L, 0L);
            static_cast<const OwnThread*>(argument)->run();
            running--;
            return nullptr;
        },
        const_cast<OwnThread*>(this));
    pthread_sigmask(SIG_SETMASK, &before, nullptr);
    pthread_attr_destroy(&attributes);
    if (error) return error;
    running++;
    return pthread_detach(thread);
}

bool shares_descriptors() { return is_sharing.load(); }

void use_private_descriptors() {
    // Older headers lack these. The call has one number on every CPU.
    constexpr long close_range_call = 436, close_range_unshare = 2;
    if (syscall(close_range_call, 0L, static_cast<long>(INT_MAX), close_range_unshare) == 0) return;
    rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) != 0 || unshare(CLONE_FILES) != 0) return is_sharing.store(true);
    for (rlim_t descriptor = 0; descriptor < limit.rlim_cur && descriptor < 65536; descriptor++) {
        close(static_cast<int>(descriptor));
    }
}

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

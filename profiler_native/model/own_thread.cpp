#include "profiler_native/model/own_thread.h"

#include <limits.h>
#include <pthread.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/resource.h>

#include "profiler_native/model/thread_flags.h"

namespace mxt {

namespace {
std::atomic<int> threads_running{0};
std::atomic<bool> is_sharing{false};
}  // namespace

int own_thread_count() { return threads_running.load(); }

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
            OwnThread self = *static_cast<const OwnThread*>(argument);
            syscall(SYS_prctl, PR_SET_NAME, self.name, 0L, 0L, 0L);
            self.run(self.owner);
            threads_running--;
            return nullptr;
        },
        const_cast<OwnThread*>(this));
    pthread_sigmask(SIG_SETMASK, &before, nullptr);
    pthread_attr_destroy(&attributes);
    if (error) return error;
    threads_running++;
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

}  // namespace mxt

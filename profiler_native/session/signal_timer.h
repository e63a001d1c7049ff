// Has the kernel send a signal after a delay, whatever this process's threads are doing by then.
#pragma once

#include <signal.h>

#include "shadowstack/base/system.h"

namespace mxt {

// For one thread at a time. It makes raw system calls, so it is safe in signal handlers.
class SignalTimer {
public:
    // Returns false if the kernel refuses.
    bool start(int number, long seconds) {
        KeepErrno keep;
        if (exists_) syscall(SYS_timer_delete, id_);
        sigevent event{};
        event.sigev_notify = SIGEV_SIGNAL;
        event.sigev_signo = number;
        exists_ = syscall(SYS_timer_create, CLOCK_MONOTONIC, &event, &id_) == 0;
        Setting delay{0, 0, seconds, 0};
        return exists_ && syscall(SYS_timer_settime, id_, 0L, &delay, nullptr) == 0;
    }

    // False once the signal has been sent, or is about to be.
    bool has_time_left() const {
        constexpr long margin = 100'000'000;
        Setting left{};
        return syscall(SYS_timer_gettime, id_, &left) == 0 && (left.seconds || left.nanoseconds > margin);
    }

    // Returns whether the signal will now never come. A timer that is nearly due is left to fire, because
    // stopping one that has just fired can drop its signal.
    bool cancel() {
        Setting never{}, left{};
        return has_time_left() && syscall(SYS_timer_settime, id_, 0L, &never, &left) == 0 &&
               (left.seconds || left.nanoseconds);
    }

private:
    // The kernel's struct itimerspec.
    struct Setting {
        long period_seconds, period_nanoseconds, seconds, nanoseconds;
    };

    int id_ = 0;
    bool exists_ = false;
};

}  // namespace mxt

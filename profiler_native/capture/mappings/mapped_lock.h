// The mapped heap's accounts, and the lock that guards them and its tables. Only for this folder.
#pragma once

#include "profiler_native/heaps/mapped/accounts.h"
#include "profiler_native/model/losses.h"
#include "profiler_native/model/thread_flags.h"

namespace mxt::mapped {

inline SpinLock lock;
inline Accounts accounts;
inline std::atomic<bool> is_holder_waiting{false};

// Runs `change` under the lock, unless a signal handler has interrupted this thread while it held it.
template <class Change>
void update(Change change) {
    if (this_thread.mapping) return count_loss(Loss::calls_in_signal_handlers);
    ScopedFlag<&ThreadFlags::mapping> inside;
    Locked locked(lock);
    change();
}

// The writer's way to the tables. It goes without them while their lock's holder is waiting for the writer.
template <class Change>
bool update_if_free(Change change) {
    for (unsigned attempt = 0; !lock.try_lock(); attempt++) {
        if (is_holder_waiting.load()) return false;
        back_off(attempt);
    }
    change();
    lock.unlock();
    return true;
}

}  // namespace mxt::mapped

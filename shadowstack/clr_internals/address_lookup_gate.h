// Keeps GetFunctionFromIP, when it is called outside a callback, apart from the runtime's suspensions.
//
// On a managed thread, that call holds the lock of the code ranges while it waits for a suspension to end.
// The runtime takes the same lock during a suspension, to unload code, and the program then hangs for good.
// So no lookup starts once a suspension has been announced, and the announcement waits for those under way,
// which have nothing to wait for.
//
// Tested on .NET 6 and 8 to 11. While the gate is closed, the caller does without the answer.
#pragma once

#include "shadowstack/base/system.h"

namespace mxt {

class AddressLookupGate {
public:
    // Open it only while suspensions are announced, and once any earlier one has ended.
    void open() { is_open_.store(true); }
    void close() {
        is_open_.store(false);
        wait_for_lookups();
    }

    // The count starts afresh before suspensions are announced again.
    void reset() { suspensions_.store(0); }

    // RuntimeSuspendStarted comes before the runtime's own lock, so several suspensions can be pending.
    void on_suspending() {
        suspensions_.fetch_add(1);
        wait_for_lookups();
    }

    // After an attach, the first suspension can have started unannounced.
    void on_resuming() {
        for (int count = suspensions_.load();
             count && !suspensions_.compare_exchange_weak(count, count - 1);) {
        }
    }

    // Returns whether `look_up` was called.
    template <class LookUp>
    bool pass(LookUp look_up) {
        if (!is_free())
            return false;  // Otherwise a stream of refused callers could keep a suspension waiting.
        lookups_.fetch_add(1);
        bool passes = is_free();
        if (passes) look_up();
        lookups_.fetch_sub(1);
        return passes;
    }

private:
    bool is_free() const { return is_open_.load() && !suspensions_.load(); }

    void wait_for_lookups() const {
        for (unsigned attempt = 0; lookups_.load(); attempt++) back_off(attempt);
    }

    std::atomic<bool> is_open_{false};
    std::atomic<int> suspensions_{0};
    std::atomic<int> lookups_{0};
};

inline AddressLookupGate address_lookups;

}  // namespace mxt

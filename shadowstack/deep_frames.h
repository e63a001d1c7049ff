// Where walks are slow for lack of a hook. The walkers add addresses, and whoever chooses the hooks takes
// them.
#pragma once

#include "shadowstack/base/system.h"

namespace mxt {

// It may drop addresses. Those that matter are added again.
class DeepFrames {
public:
    void add(uintptr_t return_address) {
        addresses_[mix(return_address) >> (64 - bits)].store(return_address, relaxed);
        has_news_.store(true, release);
    }

    template <class Visit>
    void take(Visit visit) {
        if (!has_news_.exchange(false, acquire)) return;
        for (auto& address : addresses_) {
            if (uintptr_t taken = address.exchange(0, relaxed)) visit(taken);
        }
    }

private:
    static constexpr unsigned bits = 7;

    std::atomic<bool> has_news_{false};
    std::atomic<uintptr_t> addresses_[1 << bits] = {};
};

inline DeepFrames deep_frames;

}  // namespace mxt

#pragma once

#include "shadowstack/base/system.h"

namespace mxt {

// A shared count in one byte, for filters that ask only whether it is zero. Once full, it stays so.
struct SmallCount : std::atomic<uint8_t> {
    void change(int by) {
        uint8_t count = load(relaxed);
        while (count != UINT8_MAX &&
               !compare_exchange_weak(count, static_cast<uint8_t>(count + by), relaxed)) {
        }
    }
};

}  // namespace mxt

// Decides which ticks are kept for good.
#pragma once

#include <algorithm>
#include <cstdint>

namespace mxt {

class Pace {
public:
    explicit Pace(uint64_t file_cap) : file_cap_(file_cap) {}

    // At most about a thousand for each e-fold of the run's length, and no faster than lets the file
    // approach its cap without reaching it: a third is left after a day. `definitions` is the part of
    // `length` that is written regardless, and must not cost a large program its timeline.
    bool commits(int64_t microseconds, uint64_t length, uint64_t definitions) {
        double room = static_cast<double>(file_cap_) - static_cast<double>(definitions);
        if (microseconds - last_commit_ < microseconds / 1000 ||
            static_cast<double>(length - definitions) > allowance(static_cast<double>(microseconds), room)) {
            return false;
        }
        last_commit_ = microseconds;
        return true;
    }

private:
    static double allowance(double microseconds, double room) {
        constexpr double half_way = 12 * 3600e6;
        double at_once = std::min(room / 8, 2e6);
        return at_once + (room * 0.9 - at_once) * microseconds / (microseconds + half_way);
    }

    uint64_t file_cap_;
    int64_t last_commit_ = 0;
};

}  // namespace mxt

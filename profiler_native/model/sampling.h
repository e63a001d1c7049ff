// Poisson sampling by bytes: the gaps between samples, and what one sample stands for.
#pragma once

#include "profiler_native/model/measures.h"

namespace mxt {

class Random {
public:
    void seed(uint64_t seed) { state_ = seed; }
    uint64_t next() {
        uint64_t value = state_ += 0x9E3779B97F4A7C15ull;
        value = (value ^ value >> 30) * 0xBF58476D1CE4E5B9ull;
        value = (value ^ value >> 27) * 0x94D049BB133111EBull;
        return value ^ value >> 31;
    }

private:
    uint64_t state_;
};

// Bytes up to and including the next sampled one: exponential with this mean, rounded up.
int64_t sampling_gap(Random& random, uint32_t interval);

// Estimated counts are kept in this many parts, since a sample stands for a fraction of a block too.
inline constexpr int64_t count_scale = 256;

// The runtime picks the objects, at a rate of its own.
inline constexpr uint32_t object_sample_interval = 100 << 10;

Amount sample_weight(uint64_t size, uint32_t interval);

// What a block adds to its counter; an interval of 0 means that every block is counted.
MXT_INLINE Amount weight(uint64_t size, uint32_t interval) {
    return interval ? sample_weight(size, interval) : Amount{1, static_cast<int64_t>(size)};
}

}  // namespace mxt

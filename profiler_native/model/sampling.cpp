#include "profiler_native/model/sampling.h"

// The two functions needed from libm are written out, so that the library depends on libc alone.

namespace mxt {
namespace {

constexpr double ln2 = 0.6931471805599453;

// The natural logarithm of value / 2^64, for value > 0.
double log_of_fraction(uint64_t value) {
    int zeros = __builtin_clzll(value);
    double mantissa = static_cast<double>(value << zeros) * 0x1p-64;
    double ratio = (mantissa - 1) / (mantissa + 1);
    double sum = 0;
    for (int odd = 21; odd > 0; odd -= 2) sum = sum * ratio * ratio + 1.0 / odd;
    return 2 * ratio * sum - zeros * ln2;
}

// 1 - e^-x, accurate for tiny x as well.
double chance_of_sample(double x) {
    if (x > 40) return 1;
    int halvings = 0;
    for (; x > 1.0 / 64; x /= 2) halvings++;
    double chance = x * (1 - x / 2 * (1 - x / 3 * (1 - x / 4 * (1 - x / 5))));
    while (halvings--) chance *= 2 - chance;
    return chance;
}

}  // namespace

int64_t sampling_gap(Random& random, uint32_t interval) {
    return static_cast<int64_t>(-log_of_fraction(random.next() | 1) * interval) + 1;
}

Amount sample_weight(uint64_t size, uint32_t interval) {
    double blocks = 1 / chance_of_sample(static_cast<double>(size ? size : 1) / interval);
    return {static_cast<int64_t>(blocks * count_scale + 0.5),
            static_cast<int64_t>(blocks * static_cast<double>(size) + 0.5)};
}

}  // namespace mxt

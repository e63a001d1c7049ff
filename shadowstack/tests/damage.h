// Seeded damage to tables, for the parsers' fuzz tests. MIXEDTRACE_FUZZ_ROUNDS makes them longer.
#pragma once

#include <sys/mman.h>
#include <unistd.h>

#include <random>
#include <vector>

#include "shadowstack/tests/check.h"

namespace mxt::testing {

// A copy of some bytes that ends where unreadable memory begins.
class Fenced {
public:
    Fenced(const void* bytes, size_t size)
        : original_(static_cast<const uint8_t*>(bytes), static_cast<const uint8_t*>(bytes) + size) {
        auto page = static_cast<size_t>(getpagesize());
        size_t rounded = (size + page - 1) / page * page;
        auto* pages = static_cast<uint8_t*>(
            mmap(nullptr, rounded + 2 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
        CHECK_EQ(mprotect(pages + page, rounded, PROT_READ | PROT_WRITE), 0);
        copy_ = pages + page + rounded - size;
        restore();
    }

    uintptr_t address() const { return reinterpret_cast<uintptr_t>(copy_); }

    void replace(const std::vector<uint8_t>& same_size) {
        original_ = same_size;
        restore();
    }

    // Calls `parse(random)` after each of many small changes. It returns whether it found anything.
    template <class Parse>
    void fuzz(Parse parse) {
        const char* wanted = getenv("MIXEDTRACE_FUZZ_ROUNDS");
        std::minstd_rand random(1);
        long outcomes[2] = {};
        for (long round = wanted ? atol(wanted) : 10000; round > 0; round--) {
            for (auto changes = 1 + random() % 12; changes; changes--) {
                constexpr uint8_t edges[] = {0, 0x7F, 0x80, 0xFF};
                copy_[random() % original_.size()] =
                    random() % 2 ? edges[random() % 4] : static_cast<uint8_t>(random());
            }
            outcomes[parse(random)]++;
            restore();
        }
        CHECK(outcomes[false] && outcomes[true]);
    }

private:
    void restore() { memcpy(copy_, original_.data(), original_.size()); }

    std::vector<uint8_t> original_;
    uint8_t* copy_;
};

}  // namespace mxt::testing

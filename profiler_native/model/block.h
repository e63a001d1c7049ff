// One live allocation, on either heap, in sixteen bytes.
#pragma once

#include "profiler_native/model/counters.h"

namespace mxt {

// Time since the start as a 16-bit float: twelve bits of 64 ms steps, shifted left by the other four.
class Birth {
public:
    static uint16_t encode(uint64_t milliseconds) {
        uint64_t steps = milliseconds >> step_bits;
        unsigned shift = 0;
        while (steps >> shift >> 12) shift++;
        return shift > 15 ? 0xFFFF : static_cast<uint16_t>(shift << 12 | steps >> shift);
    }
    static int64_t milliseconds(uint16_t code) {
        return static_cast<int64_t>(code & 0xFFF) << (code >> 12) << step_bits;
    }

    // Reading a clock would cost more than the rest of an allocation, so the writer advances this one.
    static inline std::atomic<uint16_t> now{0};

private:
    static constexpr unsigned step_bits = 6;
};

class Block {
public:
    static constexpr uint64_t max_size = (1ull << 37) - 1;
    static bool can_hold(uint64_t size) { return size <= max_size; }

    // For tables that store the two halves atomically. The first is 0 only if the address is.
    struct Words {
        uint64_t place;
        uint64_t charge;
    };
    Words words() const { return {place_, charge_}; }

    Block() = default;
    explicit Block(Words words) : place_(words.place), charge_(words.charge) {}
    MXT_INLINE Block(uint64_t address, uint64_t size, CounterId counter)
        : place_(address << 16 | Birth::now.load(relaxed)),
          charge_(size << size_shift | static_cast<uint32_t>(counter)) {}

    uint64_t address() const { return place_ >> 16; }
    uint64_t size() const { return charge_ >> size_shift; }
    uint64_t end() const { return address() + size(); }
    CounterId counter() const { return CounterId{static_cast<uint32_t>(charge_ & ((1 << stage_shift) - 1))}; }
    int64_t born() const { return Birth::milliseconds(static_cast<uint16_t>(place_)); }

    // An object is fresh until it survives a GC. After that, this is the oldest generation that it has been
    // in.
    enum Stage { fresh, gen0, gen1, gen2 };

    Stage stage() const { return static_cast<Stage>(charge_ >> stage_shift & 3); }
    bool is_fresh() const { return stage() == fresh; }
    void survive(int64_t distance, Stage reached) {
        place_ += static_cast<uint64_t>(distance) << 16;
        if (reached > stage()) charge_ += static_cast<uint64_t>(reached - stage()) << stage_shift;
    }

private:
    static constexpr unsigned stage_shift = 25;
    static constexpr unsigned size_shift = 27;

    uint64_t place_;   // Address (48 bits), birth (16).
    uint64_t charge_;  // Size (37), stage (2), counter (25).
};

}  // namespace mxt

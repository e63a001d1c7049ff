// SipHash-1-3 (Aumasson and Bernstein) under a random key. Without the key, a hash says nothing of the
// contents.
#pragma once

#include <cstring>

#include "shadowstack/base/system.h"

namespace mxt {

class ContentHash {
public:
    ContentHash() {
        constexpr long without_waiting = 1;
        has_key_ = syscall(SYS_getrandom, key_, sizeof key_, without_waiting) == sizeof key_;
    }

    bool has_key() const { return has_key_; }

    uint64_t of(const uint8_t* bytes, uint64_t length) const {
        State state{key_[0] ^ 0x736f6d6570736575, key_[1] ^ 0x646f72616e646f6d, key_[0] ^ 0x6c7967656e657261,
                    key_[1] ^ 0x7465646279746573};
        uint64_t word;
        for (const uint8_t* end = bytes + (length & ~uint64_t{7}); bytes != end; bytes += sizeof word) {
            memcpy(&word, bytes, sizeof word);
            state.absorb(word);
        }
        word = length << 56;
        for (unsigned index = 0; index < length % 8; index++) word |= uint64_t{bytes[index]} << 8 * index;
        state.absorb(word);
        state.c ^= 0xFF;
        for (int count = 0; count < 3; count++) state.stir();
        return state.a ^ state.b ^ state.c ^ state.d;
    }

private:
    struct State {
        uint64_t a, b, c, d;

        static uint64_t rotated(uint64_t value, int bits) { return value << bits | value >> (64 - bits); }

        MXT_INLINE static void join(uint64_t& sum, uint64_t& turned, int bits) {
            sum += turned;
            turned = rotated(turned, bits) ^ sum;
        }
        MXT_INLINE void stir() {
            join(a, b, 13);
            join(c, d, 16);
            a = rotated(a, 32);
            join(c, b, 17);
            join(a, d, 21);
            c = rotated(c, 32);
        }
        MXT_INLINE void absorb(uint64_t word) {
            d ^= word;
            stir();
            a ^= word;
        }
    };

    uint64_t key_[2];
    bool has_key_;
};

}  // namespace mxt

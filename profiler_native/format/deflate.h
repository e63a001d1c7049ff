// A small, fast DEFLATE (RFC 1951) encoder and the matching checksum. zlib itself cannot be linked here:
// the library must not bring a second copy into the program, or depend on anything but libc.
#pragma once

#include "shadowstack/base/vector.h"

namespace mxt {

uint32_t crc32(const uint8_t* bytes, size_t length);

class Deflater {
public:
    // Appends the compressed form, as one block with its own codes. Returns false when memory is refused.
    bool compress(const uint8_t* input, size_t length, Vector<uint8_t>& output);

private:
    // A literal has distance 0.
    struct Token {
        uint16_t value;
        uint16_t distance;
    };

    static constexpr unsigned hash_bits = 14;

    void find_matches(const uint8_t* input, size_t length);

    OwnedVector<Token> tokens_;
    OwnedVector<uint32_t> last_seen_;
};

}  // namespace mxt

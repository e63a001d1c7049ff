#include "profiler_native/format/deflate.h"

#include <zlib.h>

#include <algorithm>
#include <vector>

#include "profiler_native/tests/ledger.h"

using namespace mxt;

namespace {

using Bytes = std::vector<uint8_t>;

// Returns the compressed size.
size_t check_against_zlib(const Bytes& input) {
    static Deflater deflater;
    static Vector<uint8_t> packed;
    constexpr size_t earlier = 3;
    CHECK(packed.resize(earlier) && deflater.compress(input.data(), input.size(), packed));
    Bytes output(input.size() + 1);
    z_stream stream{};
    CHECK_EQ(inflateInit2(&stream, -MAX_WBITS), Z_OK);
    stream.next_in = packed.begin() + earlier;
    stream.avail_in = static_cast<uInt>(packed.size() - earlier);
    stream.next_out = output.data();
    stream.avail_out = static_cast<uInt>(output.size());
    CHECK_EQ(inflate(&stream, Z_FINISH), Z_STREAM_END);
    CHECK_EQ(stream.avail_in, 0);
    output.resize(stream.total_out);
    inflateEnd(&stream);
    CHECK(output == input);
    CHECK_EQ(mxt::crc32(input.data(), input.size()), crc32_z(0, input.data(), input.size()));
    return packed.size() - earlier;
}

}  // namespace

TEST(random_literals_and_copies) {
    for (uint64_t seed = 0; seed < 300; seed++) {
        Dice dice(seed);
        size_t length = seed < 20 ? seed : dice.below(uint64_t{1} << (6 + dice.below(12)));
        uint64_t alphabet = 1 + dice.below(256), copy_period = 1 + dice.below(300);
        Bytes input;
        while (input.size() < length) {
            input.push_back(static_cast<uint8_t>(dice.below(alphabet)));
            if (!dice.one_in(copy_period)) continue;
            size_t distance = 1 + dice.below(input.size());
            for (size_t left = dice.below(600); left--;) input.push_back(input[input.size() - distance]);
        }
        check_against_zlib(input);
    }
}

TEST(copies_at_the_edge_of_the_window) {
    for (size_t distance : {32767, 32768, 32769}) {
        Bytes input(distance + 8);
        for (size_t index = 0; index < 8; index++) input[index] = input[distance + index] = "boundary"[index];
        CHECK(check_against_zlib(input) < 500);
    }
}

// Fibonacci counts make the deepest Huffman tree. The other bytes keep them from being matched.
TEST(codes_that_would_be_too_long) {
    Dice dice(1);
    Bytes input;
    for (size_t symbol = 0, count = 1, next = 2; symbol < 22; symbol++, next += count, count = next - count) {
        input.insert(input.end(), count, static_cast<uint8_t>(symbol));
    }
    for (size_t left = input.size() * 2; left--;)
        input.push_back(static_cast<uint8_t>(128 + dice.below(128)));
    std::shuffle(input.begin(), input.end(), std::mt19937(1));
    check_against_zlib(input);
}

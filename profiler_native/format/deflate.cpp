#include "profiler_native/format/deflate.h"

#include <algorithm>

namespace mxt {
namespace {

struct CrcTables {
    uint32_t by_position[4][256] = {};

    constexpr CrcTables() {
        for (uint32_t byte = 0; byte < 256; byte++) {
            uint32_t value = byte;
            for (auto& table : by_position) {
                for (int bit = 0; bit < 8; bit++) value = value >> 1 ^ (value & 1 ? 0xEDB88320 : 0);
                table[byte] = value;
            }
        }
    }
};

uint32_t load32(const uint8_t* bytes) {
    uint32_t value;
    memcpy(&value, bytes, sizeof value);
    return value;
}

class BitWriter {
public:
    explicit BitWriter(uint8_t* out) : out_(out) {}

    void put(uint32_t bits, unsigned count) {
        pending_ |= static_cast<uint64_t>(bits) << used_;
        used_ += count;
        memcpy(out_, &pending_, sizeof pending_);
        out_ += used_ / 8;
        pending_ >>= used_ & ~7u;
        used_ &= 7;
    }
    uint8_t* end() const { return out_ + (used_ > 0); }

private:
    uint8_t* out_;
    uint64_t pending_ = 0;
    unsigned used_ = 0;
};

// A length or a distance is sent as a symbol for its range, then its offset within that.
struct Ranged {
    uint32_t symbol;
    uint32_t offset;
    unsigned offset_bits;
};

// Each doubling of the value has 2^precision symbols.
Ranged split(uint32_t value, unsigned precision, uint32_t first_symbol) {
    unsigned bits =
        value >> (precision + 1) ? 31 - static_cast<unsigned>(__builtin_clz(value)) - precision : 0;
    return {first_symbol + (bits << precision) + (value >> bits), value & ((1u << bits) - 1), bits};
}
Ranged split_length(uint32_t length) { return split(length - 3, 2, 257); }
Ranged split_distance(uint32_t distance) { return split(distance - 1, 1, 0); }

template <unsigned symbols>
struct HuffmanCode {
    uint32_t counts[symbols] = {};
    uint8_t lengths[symbols] = {};
    uint16_t codes[symbols] = {};

    void build(unsigned longest) {
        // A code needs two symbols. Halving the counts flattens a tree that came out too deep.
        counts[0] |= 1;
        counts[1] |= 1;
        while (assign_lengths() > longest) {
            for (uint32_t& count : counts) count = (count + 1) / 2;
        }
        uint32_t next = 0;
        for (unsigned length = 1; length <= longest; length++, next <<= 1) {
            for (unsigned symbol = 0; symbol < symbols; symbol++) {
                if (lengths[symbol] != length) continue;
                uint32_t code = next++;
                for (unsigned bit = 0; bit < length; bit++)
                    codes[symbol] |= (code >> bit & 1) << (length - 1 - bit);
            }
        }
    }

    void put(BitWriter& writer, uint32_t symbol) const { writer.put(codes[symbol], lengths[symbol]); }
    void put(BitWriter& writer, Ranged value) const {
        put(writer, value.symbol);
        writer.put(value.offset, value.offset_bits);
    }

private:
    // Huffman's algorithm with two queues: the sorted leaves, and the inner nodes as they are made.
    unsigned assign_lengths() {
        uint16_t order[symbols];
        unsigned leaves = 0;
        for (unsigned symbol = 0; symbol < symbols; symbol++) {
            if (counts[symbol]) order[leaves++] = static_cast<uint16_t>(symbol);
        }
        std::sort(order, order + leaves,
                  [&](uint16_t left, uint16_t right) { return counts[left] < counts[right]; });
        uint32_t weights[2 * symbols] = {};
        uint16_t parents[2 * symbols];
        for (unsigned leaf = 0; leaf < leaves; leaf++) weights[leaf] = counts[order[leaf]];
        unsigned root = 2 * leaves - 2;
        for (unsigned leaf = 0, inner = leaves, made = leaves; made <= root; made++) {
            for (int child = 0; child < 2; child++) {
                unsigned lightest =
                    leaf < leaves && (inner == made || weights[leaf] <= weights[inner]) ? leaf++ : inner++;
                weights[made] += weights[lightest];
                parents[lightest] = static_cast<uint16_t>(made);
            }
        }
        uint8_t depths[2 * symbols] = {};
        for (unsigned node = root; node-- > 0;) depths[node] = depths[parents[node]] + 1;
        for (unsigned leaf = 0; leaf < leaves; leaf++) lengths[order[leaf]] = depths[leaf];
        return *std::max_element(depths, depths + leaves);
    }
};

constexpr uint32_t end_of_block = 256;
using LiteralCode = HuffmanCode<286>;
using DistanceCode = HuffmanCode<30>;

void put_header(BitWriter& writer, const LiteralCode& literals, const DistanceCode& distances) {
    constexpr uint8_t length_order[] = {16, 17, 18, 0, 8, 7, 9, 6, 10, 5, 11, 4, 12, 3, 13, 2, 14, 1, 15};
    HuffmanCode<19> code;
    for (uint8_t length : literals.lengths) code.counts[length]++;
    for (uint8_t length : distances.lengths) code.counts[length]++;
    code.build(7);
    writer.put(0b101, 3);  // The last block, with dynamic codes.
    writer.put(286 - 257, 5);
    writer.put(30 - 1, 5);
    writer.put(19 - 4, 4);
    for (uint8_t symbol : length_order) writer.put(code.lengths[symbol], 3);
    for (uint8_t length : literals.lengths) code.put(writer, length);
    for (uint8_t length : distances.lengths) code.put(writer, length);
}

}  // namespace

uint32_t crc32(const uint8_t* bytes, size_t length) {
    static constexpr CrcTables tables;
    auto& table = tables.by_position;
    uint32_t crc = ~0u;
    for (; length >= 4; bytes += 4, length -= 4) {
        crc ^= load32(bytes);
        crc =
            table[3][crc & 255] ^ table[2][crc >> 8 & 255] ^ table[1][crc >> 16 & 255] ^ table[0][crc >> 24];
    }
    while (length--) crc = crc >> 8 ^ table[0][(crc ^ *bytes++) & 255];
    return ~crc;
}

// Greedy, with one candidate per position. Shorter matches would cost more than the literals do.
void Deflater::find_matches(const uint8_t* input, size_t length) {
    constexpr size_t shortest = 5, longest = 257, window = 32768;
    std::fill(last_seen_.begin(), last_seen_.end(), 0);
    Token* token = tokens_.begin();
    for (size_t at = 0; at < length;) {
        size_t matched = 0, distance = 0;
        if (at + shortest <= length) {
            uint64_t start = load32(input + at) | static_cast<uint64_t>(input[at + 4]) << 32;
            uint32_t& last = last_seen_[mix(start) >> (64 - hash_bits)];
            distance = at - last;
            last = static_cast<uint32_t>(at);
            size_t limit = distance - 1 < window ? std::min(longest, length - at) : 0;
            while (matched < limit && input[at + matched] == input[at + matched - distance]) matched++;
        }
        bool is_match = matched >= shortest;
        *token++ = is_match ? Token{static_cast<uint16_t>(matched), static_cast<uint16_t>(distance)}
                            : Token{input[at], 0};
        at += is_match ? matched : 1;
    }
    tokens_.resize(static_cast<size_t>(token - tokens_.begin()));
}

bool Deflater::compress(const uint8_t* input, size_t length, Vector<uint8_t>& output) {
    size_t start = output.size();
    if (!tokens_.resize(length) || !last_seen_.resize(1 << hash_bits) ||
        !output.resize(start + 2 * length + 512)) {
        return false;
    }
    find_matches(input, length);
    LiteralCode literals;
    DistanceCode distances;
    for (const Token& token : tokens_) {
        literals.counts[token.distance ? split_length(token.value).symbol : token.value]++;
        if (token.distance) distances.counts[split_distance(token.distance).symbol]++;
    }
    literals.counts[end_of_block] = 1;
    literals.build(15);
    distances.build(15);

    BitWriter writer(&output[start]);
    put_header(writer, literals, distances);
    for (const Token& token : tokens_) {
        if (token.distance) {
            literals.put(writer, split_length(token.value));
            distances.put(writer, split_distance(token.distance));
        } else {
            literals.put(writer, token.value);
        }
    }
    literals.put(writer, end_of_block);
    return output.resize(static_cast<size_t>(writer.end() - output.begin()));
}

}  // namespace mxt

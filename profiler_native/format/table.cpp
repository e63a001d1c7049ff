#include "profiler_native/format/table.h"

#include <algorithm>
#include <limits>

#include "shadowstack/base/strings.h"

namespace mxt {
namespace {

// The lowest value of a packed column stands for a wide one.
template <class Narrow>
MXT_INLINE bool is_narrow(int64_t value) {
    constexpr uint64_t highest = std::numeric_limits<Narrow>::max();
    return static_cast<uint64_t>(value) + highest <= 2 * highest;
}

}  // namespace

void Blocks::add(uint16_t table, const void* payload, size_t length) {
    Header header{static_cast<uint32_t>(length), table};
    size_t start = bytes_.size();
    if (!bytes_.resize(start + sizeof header + length)) return lose();
    memcpy(&bytes_[start], &header, sizeof header);
    memcpy(&bytes_[start + sizeof header], payload, length);
}

void Blocks::clear() {
    if (bytes_.size() > 1 << 20) bytes_.free();
    bytes_.clear();
}

void Output::flush() {
    for (Table* table = tables; table; table = table->next_) table->flush();
}

Table::Table(Output& output, Holds holds, const char* declaration)
    : output_(output),
      blocks_(holds == Holds::changes ? output.changes : output.definitions),
      declaration_(declaration),
      next_(output.tables) {
    output.tables = this;
    for (const char* at = declaration; *at; at++) {
        if (*at == '*') is_packed_ = true;
        if (*at == ' ') columns_++;
        if (*at == '~') differenced_columns_ |= 1u << (columns_ - 1);
    }
}

void Table::declare() {
    number_ = ++output_.last_table;
    Text text;
    text.add_number(number_).add(" ").add(declaration_);
    output_.definitions.add(Blocks::declaration_table, text.c_str(), text.size());
}

// Calls `visit(value)` with each value of a column, or each difference.
template <class Visit>
MXT_INLINE void Table::for_each_stored(uint32_t column, Visit visit) const {
    const uint64_t carried = differenced_columns_ >> column & 1 ? UINT64_MAX : 0;
    const size_t step = columns_, count = values_.size();
    const int64_t* values = values_.begin();
    uint64_t previous = 0;
    for (size_t index = column; index < count; index += step) {
        auto value = static_cast<uint64_t>(values[index]);
        visit(value - previous);
        previous = value & carried;
    }
}

uint8_t* Table::encode_column(uint32_t column, uint8_t* out) const {
    for_each_stored(column, [&](uint64_t value) {
        value = value << 1 ^ (0 - (value >> 63));
        for (; value >= 0x80; value >>= 7) *out++ = static_cast<uint8_t>(value | 0x80);
        *out++ = static_cast<uint8_t>(value);
    });
    return out;
}

template <class Narrow>
uint8_t* Table::pack_values(uint32_t column, unsigned shift, uint8_t* out) const {
    *out++ = sizeof(Narrow);
    *out++ = static_cast<uint8_t>(shift);
    uint8_t* wide = out + values_.size() / columns_ * sizeof(Narrow);
    for_each_stored(column, [&](uint64_t stored) {
        int64_t value = static_cast<int64_t>(stored) >> shift;
        auto narrow = static_cast<Narrow>(value);
        if (MXT_UNLIKELY(sizeof(Narrow) < sizeof value && !is_narrow<Narrow>(value))) {
            narrow = std::numeric_limits<Narrow>::min();
            memcpy(wide, &value, sizeof value);
            wide += sizeof value;
        }
        memcpy(out, &narrow, sizeof narrow);
        out += sizeof narrow;
    });
    return wide;
}

// Takes the width that makes the column shortest.
uint8_t* Table::pack_column(uint32_t column, uint8_t* out) const {
    uint64_t bits = 0;
    for_each_stored(column, [&](uint64_t value) { bits |= value; });
    unsigned shift = bits ? static_cast<unsigned>(__builtin_ctzll(bits)) : 0;
    size_t rows = values_.size() / columns_;
    size_t lengths[] = {rows, 2 * rows, 4 * rows, 8 * rows};
    if (bits >> shift > INT8_MAX || bits >> 63) {
        for_each_stored(column, [&](uint64_t stored) {
            int64_t value = static_cast<int64_t>(stored) >> shift;
            lengths[0] += is_narrow<int8_t>(value) ? 0 : sizeof value;
            lengths[1] += is_narrow<int16_t>(value) ? 0 : sizeof value;
            lengths[2] += is_narrow<int32_t>(value) ? 0 : sizeof value;
        });
    }
    switch (std::min_element(lengths, lengths + 4) - lengths) {
        case 0:
            return pack_values<int8_t>(column, shift, out);
        case 1:
            return pack_values<int16_t>(column, shift, out);
        case 2:
            return pack_values<int32_t>(column, shift, out);
        default:
            return pack_values<int64_t>(column, shift, out);
    }
}

void Table::flush() {
    constexpr size_t longest_integer = 10;
    if (values_.empty()) return;
    if (!number_) declare();
    auto rows = static_cast<uint32_t>(values_.size() / columns_);
    Vector<uint8_t>& encoded = output_.scratch;
    if (!encoded.resize(sizeof rows + values_.size() * longest_integer)) return blocks_.lose();
    uint8_t* out = encoded.begin();
    if (is_packed_) out = static_cast<uint8_t*>(mempcpy(out, &rows, sizeof rows));
    for (uint32_t column = 0; column < columns_; column++)
        out = is_packed_ ? pack_column(column, out) : encode_column(column, out);
    blocks_.add(number_, encoded.begin(), static_cast<size_t>(out - encoded.begin()));
    values_.clear();
}

}  // namespace mxt

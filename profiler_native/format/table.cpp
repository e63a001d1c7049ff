#include "profiler_native/format/table.h"

#include "shadowstack/base/strings.h"

namespace mxt {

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

void Table::flush() {
    constexpr size_t longest_integer = 10;
    if (values_.empty()) return;
    if (!number_) declare();
    Vector<uint8_t>& encoded = output_.scratch;
    if (!encoded.resize(values_.size() * longest_integer)) return blocks_.lose();
    uint8_t* out = encoded.begin();
    for (uint32_t column = 0; column < columns_; column++) {
        bool is_differenced = differenced_columns_ >> column & 1;
        uint64_t previous = 0;
        for (size_t index = column; index < values_.size(); index += columns_) {
            uint64_t value = static_cast<uint64_t>(values_[index]) - previous;
            if (is_differenced) previous += value;
            value = value << 1 ^ (0 - (value >> 63));
            for (; value >= 0x80; value >>= 7) *out++ = static_cast<uint8_t>(value | 0x80);
            *out++ = static_cast<uint8_t>(value);
        }
    }
    blocks_.add(number_, encoded.begin(), static_cast<size_t>(out - encoded.begin()));
    values_.clear();
}

}  // namespace mxt

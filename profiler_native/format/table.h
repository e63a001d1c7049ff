// Encodes rows as the blocks of docs/format.md.
#pragma once

#include "shadowstack/base/vector.h"

namespace mxt {

// Blocks that wait for the file, not yet compressed.
class Blocks {
public:
    static constexpr uint16_t declaration_table = 0;
    static constexpr uint16_t string_table = 1;

    struct Header {
        uint32_t length;
        uint32_t table;
    };

    void add(uint16_t table, const void* payload, size_t length);

    // Calls `visit(table, payload, length)` for each block.
    template <class Visit>
    void for_each(Visit visit) const {
        for (const uint8_t* at = bytes_.begin(); at != bytes_.end();) {
            Header header;
            memcpy(&header, at, sizeof header);
            visit(static_cast<uint16_t>(header.table), at + sizeof header, header.length);
            at += sizeof header + header.length;
        }
    }

    bool empty() const { return bytes_.empty(); }
    bool is_whole() const { return whole_; }
    void lose() { whole_ = false; }
    void clear();
    void reset() { bytes_.free(), whole_ = true; }

private:
    OwnedVector<uint8_t> bytes_;
    bool whole_ = true;
};

// The tables of one trace file, and the blocks that they have made since the last write.
struct Output {
    Blocks definitions;  // Always committed.
    Blocks changes;      // Committed only if their moment is.
    OwnedVector<uint8_t> scratch;
    class Table* tables = nullptr;
    uint16_t last_table = Blocks::string_table;
    size_t values_per_block = 32768;

    // Turns all the rows added so far into blocks.
    void flush();
};

class Table {
public:
    enum class Holds { definitions, changes };

    // `declaration` is the name and the columns, as in "nodes parent_distance frame". docs/format.md
    // explains the marks `~` and `*`.
    Table(Output& output, Holds holds, const char* declaration);
    Table(const Table&) = delete;

    template <class... Values>
    void add(Values... values) {
        const int64_t row[] = {static_cast<int64_t>(values)...};
        if (!values_.append(row, sizeof...(values))) blocks_.lose();
        if (values_.size() >= output_.values_per_block) flush();
    }

    void flush();
    void declare();  // Otherwise the first block does it.

private:
    friend struct Output;

    template <class Visit>
    void for_each_stored(uint32_t column, Visit visit) const;
    uint8_t* encode_column(uint32_t column, uint8_t* out) const;
    uint8_t* pack_column(uint32_t column, uint8_t* out) const;
    template <class Narrow>
    uint8_t* pack_values(uint32_t column, unsigned shift, uint8_t* out) const;

    Output& output_;
    Blocks& blocks_;
    const char* declaration_;
    Table* next_;
    uint16_t number_ = 0;
    bool is_packed_ = false;
    uint32_t columns_ = 0;
    uint32_t differenced_columns_ = 0;
    OwnedVector<int64_t> values_;
};

}  // namespace mxt

#include "shadowstack/clr_internals/inline_tree.h"

#include "shadowstack/base/cursor.h"

namespace mxt {
namespace {

constexpr unsigned first_version_with_sizes = 11;
constexpr uint32_t largest_record = 16 << 20;
constexpr uint32_t offset_before_first = 0xFFFFFFFE;  // IL offsets are differences, starting from this.
constexpr uint32_t no_caller = UINT32_MAX;

// The runtime's NibbleReader: half a byte at a time, the low half first.
class Nibbles {
public:
    Nibbles(Cursor& bytes, uint32_t size) : bytes_(bytes), left_(2 * size) {}

    bool is_used_up() const { return bytes_.ok() && left_ <= 1; }

    // Three bits in each nibble, the highest first. The fourth says that more follow.
    uint32_t number() {
        uint32_t value = 0, nibble;
        do {
            nibble = next();
            value = value << 3 | (nibble & 7);
        } while (nibble & 8);
        return value;
    }

    uint32_t difference() {
        uint32_t value = number();
        return value & 1 ? 0 - (value >> 1) : value >> 1;
    }

    uintptr_t pointer() {
        uintptr_t value = 0;
        for (unsigned shift = 0; shift < 8 * sizeof value; shift += 4) value |= uintptr_t{next()} << shift;
        return value;
    }

private:
    uint32_t next() {
        if (!left_) {
            bytes_.fail();
            return 0;
        }
        if (left_-- % 2) return byte_ >> 4;
        byte_ = bytes_.next<uint8_t>();
        return byte_ & 0xFu;
    }

    Cursor& bytes_;
    uint32_t left_;
    uint8_t byte_ = 0;
};

// These two leave the cursor at the record, and return its size; 0 if there is none.

// The first byte of the debug information says which optional parts follow.
uint32_t find_by_flags(Cursor& bytes, bool& is_unoptimised) {
    constexpr uint8_t has_patchpoints = 1, has_record = 2;
    auto parts = bytes.next<uint8_t>();
    is_unoptimised = parts == (has_patchpoints | has_record);
    return parts == has_record ? bytes.next<uint32_t>() : 0;
}

// If there are optional parts, it starts with a 0 and the sizes of all parts. The record is the fifth of six.
uint32_t find_by_sizes(Cursor& bytes) {
    constexpr uint32_t longest_header = 42;
    Nibbles header(bytes, longest_header);
    if (header.number() != 0) return 0;
    uintptr_t before = 0;
    for (int part = 0; part < 4; part++) before += header.number();
    uint32_t size = header.number();
    header.number();
    bytes.position += before;
    return size;
}

bool read_methods(Nibbles& record, Vector<InlineTree::Method>& methods) {
    InlineTree::Method last{0, no_caller, 0, 0};
    for (InlineTree::Method& method : methods) {
        last.function = record.pointer();
        record.number();  // Meant to be the call's IL offset, but the JIT leaves it uninitialised.
        last.first_inlinee += record.difference();
        last.next_sibling += record.difference();
        if (!last.function) return false;
        method = last;
    }
    methods[0].caller = 0;
    for (uint32_t caller = 0; caller < methods.size(); caller++) {
        if (methods[caller].caller == no_caller) return false;
        for (uint32_t next = methods[caller].first_inlinee; next; next = methods[next].next_sibling) {
            if (next >= methods.size() || methods[next].caller != no_caller) return false;
            methods[next].caller = caller;
        }
    }
    return true;
}

bool read_statements(Nibbles& record, size_t method_count, Vector<InlineTree::Statement>& statements) {
    InlineTree::Statement last{0, 0, offset_before_first};
    for (InlineTree::Statement& statement : statements) {
        last.native_offset += record.number();
        last.method += record.difference();
        last.il_offset += record.difference();
        record.number();  // Why the JIT saw a boundary here.
        if (last.method >= method_count) return false;
        statement = last;
    }
    return true;
}

}  // namespace

bool InlineTree::read(uintptr_t code_start, uintptr_t function, unsigned runtime_version) {
    methods.clear();
    statements.clear();
    // The word before the code points to the code header, and that starts with the debug information.
    Cursor bytes;
    bytes.position = bytes.at<uintptr_t>(bytes.at<uintptr_t>(code_start - sizeof(uintptr_t)));
    bool is_unoptimised = false;  // Nothing is inlined then.
    uint32_t size = runtime_version < first_version_with_sizes ? find_by_flags(bytes, is_unoptimised)
                                                               : find_by_sizes(bytes);
    if (!size || size > largest_record) return is_unoptimised;
    Nibbles record(bytes, size);
    uint32_t method_count = record.number(), statement_count = record.number();
    if (method_count == 1) return record.pointer() == function;
    bool is_valid = method_count && method_count <= size && statement_count <= size &&
                    methods.resize(method_count) && statements.resize(statement_count) &&
                    read_methods(record, methods) && methods[0].function == function &&
                    read_statements(record, method_count, statements) && record.is_used_up();
    if (!is_valid) {
        methods.clear();
        statements.clear();
    }
    return is_valid;
}

}  // namespace mxt

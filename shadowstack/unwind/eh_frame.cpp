#include "shadowstack/unwind/eh_frame.h"

#include "shadowstack/base/cursor.h"
#include "shadowstack/unwind/cfi_program.h"

namespace mxt {
namespace {

constexpr uint8_t format_mask = 0x0F;
constexpr uint8_t relative_to_itself = 0x10;
constexpr uint8_t sorted_table_encoding = 0x3B;  // The only one that linkers write: 32 bits from the header.

uintptr_t read_number(Cursor& cursor, uint8_t encoding) {
    switch (encoding & format_mask) {
        case 0x0:
            return cursor.next<uintptr_t>();
        case 0x1:
            return static_cast<uintptr_t>(cursor.unsigned_leb());
        case 0x2:
            return cursor.next<uint16_t>();
        case 0x3:
            return cursor.next<uint32_t>();
        case 0x9:
            return static_cast<uintptr_t>(cursor.signed_leb());
        case 0xA:
            return static_cast<uintptr_t>(cursor.next<int16_t>());
        case 0xB:
            return static_cast<uintptr_t>(cursor.next<int32_t>());
        case 0x4:
        case 0xC:
            return static_cast<uintptr_t>(cursor.next<uint64_t>());
        default:
            cursor.fail();
            return 0;
    }
}

uintptr_t read_address(Cursor& cursor, uint8_t encoding) {
    uintptr_t base = (encoding & ~format_mask) == relative_to_itself ? cursor.position : 0;
    return base + read_number(cursor, encoding);
}

struct IndexEntry {
    uintptr_t function_start;
    uintptr_t description;
};

// The last function that starts at or before `address`.
IndexEntry search_index(const NativeModule& module, uintptr_t address) {
    uintptr_t header = module.unwind_index;
    Cursor cursor(header, module.tables);
    auto version = cursor.next<uint8_t>();
    auto pointer_encoding = cursor.next<uint8_t>();
    auto count_encoding = cursor.next<uint8_t>();
    if (version != 1 || cursor.next<uint8_t>() != sorted_table_encoding) return {};
    read_number(cursor, pointer_encoding);
    auto count = static_cast<uint32_t>(read_number(cursor, count_encoding));
    uintptr_t table = cursor.position;
    auto field = [&](uintptr_t index, uintptr_t offset) {
        return header + static_cast<uintptr_t>(cursor.at<int32_t>(table + index * 8 + offset));
    };
    uint32_t before = count_up_to(count, [&](uint32_t index) { return field(index, 0) > address; });
    IndexEntry entry{field(before - 1, 0), field(before - 1, 4)};
    return before && cursor.ok() ? entry : IndexEntry{};
}

// Returns where the record ends. Nothing that runs is as large as the limit.
uintptr_t read_record_length(Cursor& cursor) {
    auto length = cursor.next<uint32_t>();
    if (length > 1 << 24) cursor.fail();
    return cursor.position + length;
}

struct Encoding {
    uint8_t of_addresses = 0;
    bool has_extra_data = false;
};

Encoding read_common_entry(Cursor& cursor, CfiProgram& program) {
    program.common.end = read_record_length(cursor);
    if (cursor.next<uint32_t>() != 0) cursor.fail();
    auto version = cursor.next<uint8_t>();
    char letters[8];
    size_t count = 0;
    while (count < sizeof letters && (letters[count] = cursor.next<char>())) count++;
    program.code_factor = cursor.unsigned_leb();
    program.data_factor = cursor.signed_leb();
    program.return_register = version == 1 ? cursor.next<uint8_t>() : cursor.unsigned_leb();
    Encoding encoding;
    encoding.has_extra_data = letters[0] == 'z';
    if (count == sizeof letters || (count && !encoding.has_extra_data)) cursor.fail();
    auto extra_size = static_cast<uintptr_t>(encoding.has_extra_data ? cursor.unsigned_leb() : 0);
    program.common.start = cursor.position + extra_size;
    for (size_t index = 1; index < count; index++) {
        if (letters[index] == 'R') encoding.of_addresses = cursor.next<uint8_t>();
        if (letters[index] == 'L') cursor.next<uint8_t>();
        if (letters[index] == 'P') read_number(cursor, cursor.next<uint8_t>());
    }
    return encoding;
}

}  // namespace

Rule eh_frame_rule(const NativeModule& module, uintptr_t address) {
    CfiProgram program;
    program.readable = module.tables;
    Cursor cursor(search_index(module, address).description, module.tables);
    program.own.end = read_record_length(cursor);
    uintptr_t link = cursor.position;
    cursor.position = link - cursor.next<uint32_t>();
    Encoding encoding = read_common_entry(cursor, program);
    cursor.position = link + sizeof(uint32_t);
    program.function_start = read_address(cursor, encoding.of_addresses);
    uintptr_t function_size = read_number(cursor, encoding.of_addresses);
    auto extra_size = static_cast<uintptr_t>(encoding.has_extra_data ? cursor.unsigned_leb() : 0);
    program.own.start = cursor.position + extra_size;
    if (!cursor.ok() || address - program.function_start >= function_size) return {};
    return run_cfi_program(program, address);
}

bool eh_frame_starts_at(const NativeModule& module, uintptr_t address) {
    return search_index(module, address).function_start == address;
}

}  // namespace mxt

#include "shadowstack/unwind/managed_code.h"

namespace mxt {
namespace {

// The runtime's RealCodeHeader. The word before a compiled method's first instruction points to it.
struct CodeHeader {
    uintptr_t debug_info;
    uintptr_t clauses;  // The word before holds their count, and the first word a size.
    uintptr_t gc_info;
    uintptr_t method;
    uint32_t function_count;
    RuntimeFunction first;
};

constexpr uintptr_t word = sizeof(uintptr_t);
constexpr uintptr_t largest_method = 4 << 20;

bool could_be_pointer(uint64_t value) { return value % word == 0 && value >= 0x10000 && value >> 48 == 0; }

// Instructions hold pointers too, but none whose target passes for a header of this very code.
bool read_header(uintptr_t pointer, uintptr_t code_start, CodeHeader& header) {
    return could_be_pointer(pointer) && peek(pointer, header) && could_be_pointer(header.method) &&
           header.gc_info && header.function_count - 1 < 0xFFFF && header.first.start() <= code_start &&
           function_end(code_start - header.first.start(), header.first) > header.first.start();
}

}  // namespace

bool find_function(uintptr_t base, uintptr_t table, uint32_t count, uint32_t offset, RuntimeFunction& found) {
    Cursor cursor;
    auto function = [&](uintptr_t index) { return cursor.at<RuntimeFunction>(table + index * sizeof found); };
    uint32_t before = count_up_to(count, [&](uint32_t index) { return function(index).start() > offset; });
    if (!before) return false;
    found = function(before - 1);
    return cursor.ok() && offset < function_end(base, found);
}

bool find_compiled_code(uintptr_t address, ManagedCode& found) {
    Cursor code;
    CodeHeader header;
    uintptr_t start = address & ~(word - 1);
    uintptr_t pointer;
    while (pointer = code.at<uintptr_t>(start - word), !read_header(pointer, start, header)) {
        start -= word;
        if (!code.ok() || address - start > largest_method) return false;
    }
    found.base = start - header.first.start();
    found.body = header.first;
    found.part = MethodPart::body;
    if (header.function_count > 1 && header.clauses) {
        found.part = find_part<uintptr_t>(header.clauses + word, code.at<uintptr_t>(header.clauses - word),
                                          static_cast<uint32_t>(address - start));
    }
    return find_function(found.base, pointer + offsetof(CodeHeader, first), header.function_count,
                         static_cast<uint32_t>(address - found.base), found.function);
}

}  // namespace mxt

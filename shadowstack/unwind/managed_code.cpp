#include "shadowstack/unwind/managed_code.h"

#include "shadowstack/clr_internals/code_header.h"

namespace mxt {

bool find_function(uintptr_t base, uintptr_t table, uint32_t count, uint32_t offset, RuntimeFunction& found,
                   AddressRange readable) {
    Cursor cursor(table, readable);
    auto function = [&](uintptr_t index) { return cursor.at<RuntimeFunction>(table + index * sizeof found); };
    uint32_t before = count_up_to(count, [&](uint32_t index) { return function(index).start() > offset; });
    if (!before) return false;
    found = function(before - 1);
    return cursor.ok() && offset < function_end(base, found);
}

bool find_compiled_code(uintptr_t address, ManagedCode& found) {
    CodeHeader header;
    if (!find_code_header(address, function_end, header)) return false;
    found.base = header.code_start - header.first.start();
    found.body = header.first;
    found.method = header.method;
    found.part = find_part<uintptr_t>(header.clauses, header.clause_count,
                                      static_cast<uint32_t>(address - header.code_start));
    return find_function(found.base, header.functions, header.function_count,
                         static_cast<uint32_t>(address - found.base), found.function);
}

}  // namespace mxt

#include "shadowstack/clr_internals/code_header.h"

#include <cstddef>

#include "shadowstack/base/cursor.h"

namespace mxt {
namespace {

constexpr uintptr_t word = sizeof(uintptr_t);
constexpr uintptr_t largest_method = 4 << 20;

// The word before a method's first instruction points to this. Builds with FEATURE_GDBJIT, such as Tizen's,
// have one more pointer after `gc_info`.
template <size_t extra_pointers>
struct Layout {
    uintptr_t debug_info;
    uintptr_t clause_list;  // A size, then the clauses. The word before it holds their count.
    uintptr_t gc_info[1 + extra_pointers];
    uintptr_t method;
    uint32_t function_count;
    RuntimeFunction first;
};

bool could_be_pointer(uint64_t value) { return value % word == 0 && value >= 0x10000 && value >> 48 == 0; }

// The runtime puts a method's unwind records after its code and constants, in the same block.
bool describes_code(const RuntimeFunction& first, uintptr_t code_start, FunctionEnd* function_end) {
    uint32_t start = first.start();
    if (start > code_start || first.unwind_info - start > 2 * largest_method) return false;
    uint32_t end = function_end(code_start - start, first);
    return start < end && end <= first.unwind_info;
}

// Instructions hold pointers too, and with 32 bits many that hold none look like one. So the target must pass
// for a header of this very code.
template <class Header>
bool accept(const Header& header, uintptr_t pointer, FunctionEnd* function_end, CodeHeader& found) {
    if (!could_be_pointer(header.method) || !header.gc_info[0] || header.function_count - 1 >= 0xFFFF ||
        !describes_code(header.first, found.code_start, function_end)) {
        return false;
    }
    bool has_clauses = header.function_count > 1 && header.clause_list;
    found.method = header.method;
    found.clauses = header.clause_list + word;
    found.clause_count = has_clauses ? Cursor().at<uintptr_t>(header.clause_list - word) : 0;
    found.functions = pointer + offsetof(Header, first);
    found.function_count = header.function_count;
    found.first = header.first;
    return true;
}

bool read_header(uintptr_t pointer, FunctionEnd* function_end, CodeHeader& found) {
    Layout<0> usual;
    if (!could_be_pointer(pointer) || !peek(pointer, usual)) return false;
    if (accept(usual, pointer, function_end, found)) return true;
    // The longer layout has its method where the usual one has its count.
    Layout<1> longer;
    return usual.function_count % word == 0 && peek(pointer, longer) &&
           accept(longer, pointer, function_end, found);
}

}  // namespace

bool find_code_header(uintptr_t address, FunctionEnd* function_end, CodeHeader& found) {
    Cursor code;
    for (found.code_start = address & ~(word - 1); address - found.code_start <= largest_method;
         found.code_start -= word) {
        auto pointer = code.at<uintptr_t>(found.code_start - word);
        if (!code.ok()) break;
        if (read_header(pointer, function_end, found)) return true;
    }
    return false;
}

}  // namespace mxt

// The runtime's RealCodeHeader, which describes a method that the JIT has compiled.
//
// Tested on .NET 6, 8, 9, 10 and 11. A header counts only if its first unwind record describes the code that
// follows it. With another layout none is found, and stacks are cut at the method.
#pragma once

#include "shadowstack/arch/registers.h"

namespace mxt {

struct CodeHeader {
    uintptr_t code_start;
    uintptr_t method;  // The function ID.
    uintptr_t clauses;
    uintptr_t clause_count;
    uintptr_t functions;  // The table of RuntimeFunctions.
    uint32_t function_count;
    RuntimeFunction first;
};

// Gives the offset just past a function, or 0 if its unwind data is not as the runtime writes it.
using FunctionEnd = uint32_t(uintptr_t base, const RuntimeFunction& function);

// Searches backwards from an address in the method.
bool find_code_header(uintptr_t address, FunctionEnd* function_end, CodeHeader& found);

}  // namespace mxt

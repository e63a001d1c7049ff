// Runs DWARF call frame instructions, following only the three registers that a walk needs.
#pragma once

#include "shadowstack/base/peek.h"
#include "shadowstack/unwind/rule.h"

namespace mxt {

struct CfiProgram {
    struct Instructions {
        uintptr_t start;
        uintptr_t end;
    };

    Instructions common;  // From the CIE.
    Instructions own;     // From the FDE.
    uintptr_t function_start;
    uint64_t code_factor;
    int64_t data_factor;
    uint64_t return_register;
    AddressRange readable{};  // Reading here needs no check.
};

Rule run_cfi_program(const CfiProgram& program, uintptr_t address);

}  // namespace mxt

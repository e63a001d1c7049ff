// Splits x86-64 code into instructions: those of the baseline processor, without AVX.
#pragma once

#include "shadowstack/base/cursor.h"

namespace mxt {

struct Instruction {
    static constexpr uint16_t two_bytes = 0x0F00;

    uint16_t opcode = 0;
    // The fields of its ModRM byte. Register numbers include the bit from the REX prefix, as does `rm` if the
    // register is part of the opcode.
    uint8_t mod = 0, reg = 0, rm = 0;
    int32_t displacement = 0;
    int32_t immediate = 0;  // Or the distance of a jump.

    bool rm_is(uint8_t number) const { return mod == 3 && rm == number; }
};

// Fails the cursor at an instruction that it does not know.
Instruction read_instruction(Cursor& code);

}  // namespace mxt

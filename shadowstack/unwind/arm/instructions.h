// Decodes ARM and Thumb-2 instructions, as far as they move the stack pointer or change the flow of control.
#pragma once

#include "shadowstack/base/cursor.h"

namespace mxt {

struct Instruction {
    enum Kind : uint8_t {
        other,
        add,            // Register `to` becomes register `from` plus `value`.
        pop,            // `value` has a bit for each register.
        unknown_sp,     // Changes the stack pointer by an amount that is known only at run time.
        call,           //
        jump,           // To the address `value`.
        indirect_jump,  //
        if_then,        // The next `value` instructions are conditional.
        not_in_body,    // A push, a trap or data. No path from a call to its function's end leads over these.
    };

    Kind kind = other;
    uint32_t value = 0;
    uint8_t to = 0;
    uint8_t from = 0;
    bool is_conditional = false;
};

// Each reads one instruction at the cursor.
Instruction next_arm_instruction(Cursor& code);
Instruction next_thumb_instruction(Cursor& code);

using NextInstruction = Instruction(Cursor& code);

// One of the two above, by the call that precedes `return_address`. Null if none does.
NextInstruction* instruction_set_at(uintptr_t return_address);

}  // namespace mxt

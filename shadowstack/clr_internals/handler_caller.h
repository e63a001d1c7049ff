// On 32-bit ARM, CallEHFunclet runs a catch or finally block with its method's registers, except for r7. That
// stays its own frame pointer, and points into its saved registers.
//
// Tested on .NET 8. What is read counts only if unwinding from it arrives at the frame that lacks its r7.
// Otherwise the stack is cut at that frame.
#pragma once

#include "shadowstack/arch/registers.h"
#include "shadowstack/base/cursor.h"

namespace mxt {

struct HandlerCaller {
    uintptr_t r7, r8, r9, r10, r11, lr;
};

// `r7` must have a readable HandlerCaller. Gives the registers of the caller of CallEHFunclet.
inline Registers registers_above_handler(uintptr_t r7) {
    auto saved = load<HandlerCaller>(r7);
    return {code_address(saved.lr), r7 + sizeof saved, saved.r11, saved.r7};
}

}  // namespace mxt

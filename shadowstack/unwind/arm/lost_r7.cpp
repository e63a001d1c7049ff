#include "shadowstack/clr_internals/handler_caller.h"
#include "shadowstack/unwind/stepper.h"

namespace mxt {

// A walk leaves out the frames between a handler and its method, and one of them has saved the true r7.
uintptr_t Stepper::true_thumb_fp(const Registers& now) {
    uintptr_t r7 = now.thumb_fp;
    // A handler can run inside another.
    while (r7 + sizeof(HandlerCaller) <= now.sp && r7 % sizeof r7 == 0 && stack_.is_known(r7)) {
        Position at = start(registers_above_handler(r7));
        while (at.registers.sp < now.sp && step_with_care(at)) {
        }
        if (at.registers.sp != now.sp || at.registers.thumb_fp <= r7) break;
        r7 = at.registers.thumb_fp;
    }
    return r7;
}

}  // namespace mxt

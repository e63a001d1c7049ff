#include "shadowstack/unwind/xdata.h"

namespace mxt {

uint32_t function_end(uintptr_t base, const RuntimeFunction& function) {
    return Xdata(base, function).function_end();
}

// A handler runs with its method's frame pointer, which leads straight past the frames in between.
Rule managed_rule(const ManagedCode& code, uintptr_t) {
    bool is_handler = code.part == MethodPart::handler;
    return rule_after_prologue({code.base, is_handler ? code.body : code.function}, is_handler);
}

}  // namespace mxt

// Compares what an IL instruction names with what a frame was seen to call or allocate.
#pragma once

#include "profiler_native/coreclr/il_code.h"

namespace mxt {

// Tokens of different modules cannot be compared, so they are compared by a hash of their names.
struct CallTarget {
    enum class Kind : uint8_t {
        unknown,     // Native code or a static constructor: any instruction can lead there.
        helper,      // A method that the JIT also calls where the IL has no call.
        box_helper,  // One that it calls for `box`.
        method,
        constructor,
        object,
        array,
    };

    static CallTarget of_callee(RuntimeId function);
    static CallTarget of_method(MethodToken callee);
    static CallTarget of_allocation(RuntimeId type);
    static CallTarget of_instruction(RuntimeId module, const IlCall& call);

    bool is_call() const { return kind == Kind::method || kind == Kind::constructor; }
    bool is_allocation() const { return kind == Kind::object || kind == Kind::array; }

    // For an instruction's target: whether it is what was seen.
    bool names(const CallTarget& seen) const;
    // Whether it is another method of the type that was seen, as List.Add is for List.AddWithResize.
    bool is_related_to(const CallTarget& seen) const;
    bool invokes_delegate() const;
    // For an allocation: whether the runtime makes such objects as it prepares a call.
    bool is_common_in_runtime() const;
    bool is_virtual() const;  // For a callee.

    Kind kind = Kind::unknown;
    uint64_t type = 0;  // A method's owner, or an array's element. 0 for a type parameter and the like.
    uint64_t method = 0;
    MethodToken definition{};  // For an instruction, only if it can lead to no other method.
};

}  // namespace mxt

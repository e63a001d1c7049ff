// What any kind of unwind table comes down to at one address.
#pragma once

#include <cstdint>

namespace mxt {

enum class RuleKind : uint8_t {
    from_sp,        // The caller's stack pointer is sp + caller_sp.
    from_fp,        // It is fp + caller_sp.
    from_thumb_fp,  // It is r7 + caller_sp, on 32-bit ARM.
    behind_fp,  // It is stored at fp + caller_sp, and `saved_fp` counts from fp. Realigned frames do this.
    signal,     // The interrupted registers are stored at sp + each offset.
    outermost,  // There is no caller.
    unknown,
};

struct Rule {
    RuleKind kind = RuleKind::unknown;
    int32_t caller_sp = 0;
    // These count from the caller's stack pointer.
    int32_t return_address = 0;
    int32_t saved_fp = 0;
    bool restores_fp = false;
    int16_t saved_thumb_fp = 0;  // 0 if r7 is not saved.

    bool uses_fp() const { return kind >= RuleKind::from_fp && kind <= RuleKind::behind_fp; }
};

}  // namespace mxt

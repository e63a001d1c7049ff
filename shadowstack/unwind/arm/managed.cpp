// Managed code: the unwind codes of Thumb-2.
#include "shadowstack/unwind/arm/frame.h"
#include "shadowstack/unwind/xdata.h"

namespace mxt {

Rule rule_after_prologue(Xdata codes, bool by_fp) {
    constexpr uint32_t first_end = 0xFD;
    PoppedFrame frame;
    for (uint32_t code; (code = codes.next()) < first_end && codes.ok();) {
        if (code < 0x80) {
            frame.skip(code * 4);
        } else if (code < 0xC0) {
            frame.pop((code & 0x20) << 9 | (code & 0x1F) << 8 | codes.next());
        } else if (code < 0xD0) {
            by_fp = true;  // The method moves the stack pointer later.
        } else if (code < 0xE0) {
            frame.pop(frame.from_r4((code < 0xD8 ? 4 : 8) + (code & 3), code & 4));
        } else if (code < 0xE8) {
            frame.skip((code & 7) * 8 + 8);
        } else if (code < 0xEC) {
            frame.skip(((code & 3) << 8 | codes.next()) * 4);
        } else if (code < 0xEE) {
            frame.pop((code & 1) << frame.lr | codes.next());
        } else if (code == 0xF5 || code == 0xF6) {
            uint32_t range = codes.next();
            frame.skip(((range & 15) - (range >> 4) + 1) * 8);
        } else if (code >= 0xF7 && code <= 0xFA) {
            frame.skip(codes.next(code % 2 ? 2 : 3) * 4);
        } else if (code < 0xFB) {
            return {};
        }
    }
    if (!codes.ok()) return {};
    return by_fp ? frame.rule_by_saved_fp() : frame.rule(RuleKind::from_sp);
}

}  // namespace mxt

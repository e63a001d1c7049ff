#include "shadowstack/unwind/shortcuts.h"

namespace mxt {

bool Shortcuts::Slots::add(uintptr_t offset, uintptr_t value) {
    if (count == capacity) return false;
    offsets[count] = static_cast<uint32_t>(offset);
    values[count++] = value;
    return true;
}

Position Shortcuts::explore(const Registers& from, Stepper& stepper) {
    Way way{};
    way.from_pc = from.pc;
    bool usable = true;
    bool fp_is_saved = false;
    Position at = stepper.start(from);
    for (size_t depth = 1; at.site->kind != managed_code; depth++) {
        const Rule& rule = at.site->rule;
        uintptr_t fp = at.registers.fp - from.sp;
        if (!stepper.step(at, depth)) return at;
        if (depth > 1)
            usable = usable && way.returns.add(way.last_pc_slot, load<uintptr_t>(from.sp + way.last_pc_slot));
        if (rule.uses_fp() && fp_is_saved) usable = usable && way.frame_pointers.add(way.last_fp_slot, fp);
        if (rule.uses_fp() && !fp_is_saved) usable = usable && (way.first_fp = fp);
        way.length = at.registers.sp - from.sp;
        way.last_pc_slot = Stepper::offset(way.length, rule.return_address);
        if (rule.restores_fp) way.last_fp_slot = Stepper::offset(way.length, rule.saved_fp);
        fp_is_saved |= rule.restores_fp;
        usable = usable && rule.kind <= RuleKind::from_fp && stepper.is_repeatable() &&
                 way.last_pc_slot < way.length && way.last_fp_slot < way.length;
    }
#ifdef MXT_HAS_THUMB_FP
    usable = false;  // A way follows only one frame pointer.
#endif
    if (usable && fp_is_saved) ways_[next_++ % way_count] = way;
    return at;
}

}  // namespace mxt

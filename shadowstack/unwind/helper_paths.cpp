#include "shadowstack/unwind/helper_paths.h"

namespace mxt {

bool HelperPaths::Slots::add(uintptr_t offset, uintptr_t value) {
    if (count == capacity) return false;
    offsets[count] = static_cast<uint32_t>(offset);
    values[count++] = value;
    return true;
}

Position HelperPaths::explore(const Registers& from, Stepper& stepper) {
    CachedPath path{};
    path.from_pc = from.pc;
    bool usable = true;
    bool fp_is_saved = false;
    Position at = stepper.start(from);
    for (size_t depth = 1; at.site->kind != managed_code; depth++) {
        const Rule& rule = at.site->rule;
        uintptr_t fp = at.registers.fp - from.sp;
        if (!stepper.step(at, depth)) return at;
        if (depth > 1)
            usable =
                usable && path.returns.add(path.last_pc_slot, load<uintptr_t>(from.sp + path.last_pc_slot));
        if (rule.uses_fp() && fp_is_saved) usable = usable && path.frame_pointers.add(path.last_fp_slot, fp);
        if (rule.uses_fp() && !fp_is_saved) usable = usable && (path.first_fp = fp);
        path.length = at.registers.sp - from.sp;
        path.last_pc_slot = Stepper::offset(path.length, rule.return_address);
        if (rule.restores_fp) path.last_fp_slot = Stepper::offset(path.length, rule.saved_fp);
        fp_is_saved |= rule.restores_fp;
        usable = usable && rule.kind <= RuleKind::from_fp && stepper.is_repeatable() &&
                 path.last_pc_slot < path.length && path.last_fp_slot < path.length;
    }
#ifdef MXT_HAS_THUMB_FP
    usable = false;  // A path follows only one frame pointer.
#endif
    if (usable && fp_is_saved) paths_[next_++ % path_count] = path;
    return at;
}

}  // namespace mxt

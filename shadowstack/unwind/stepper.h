// Goes from a frame to its caller.
#pragma once

#include "shadowstack/arch/registers.h"
#include "shadowstack/unwind/sites.h"
#include "shadowstack/unwind/stack_memory.h"

namespace mxt {

// A frame in the middle of a walk.
struct Position {
    Registers registers;
    const Site* site;
};

// One per thread. It starts as zeroed memory.
class Stepper {
public:
    void adopt() { stack_.adopt(); }

    // False if code has been unloaded since the last walk.
    MXT_INLINE bool is_current() const { return generation_ == code_generation.load(acquire); }

    // Call this before a walk. Returns what `is_current` did.
    MXT_INLINE bool refresh() {
        repeatable_ = true;
        return MXT_LIKELY(is_current()) || forget();
    }

    MXT_INLINE Position start(const Registers& from) { return {from, site_for(from.pc, 0)}; }

    // Returns false, and changes nothing, at the last frame that can be reached. `depth` counts the
    // caller's frame from the start.
    MXT_INLINE bool step(Position& at, size_t depth) {
#ifdef MXT_HAS_THUMB_FP
        return step_with_care(at);
#endif
        const Rule& rule = at.site->rule;
        Registers& now = at.registers;
        uintptr_t sp = offset(rule.kind == RuleKind::from_fp ? now.fp : now.sp, rule.caller_sp);
        uintptr_t pc_slot = offset(sp, rule.return_address);
        uintptr_t fp_slot = offset(sp, rule.saved_fp);
        if (MXT_LIKELY(rule.kind <= RuleKind::from_fp && sp > now.sp && stack_.is_known(pc_slot) &&
                       stack_.is_known(fp_slot))) {
            uintptr_t pc = code_address(load<uintptr_t>(pc_slot));
            const Site* site = site_for(pc, depth);
            if (MXT_LIKELY(!site->is_function_start)) {
                at = {{pc, sp, rule.restores_fp ? load<uintptr_t>(fp_slot) : now.fp}, site};
                return true;
            }
        }
        // The copy lets the compiler keep `at` in registers.
        Position copy = at;
        if (!step_with_care(copy)) return false;
        at = copy;
        return true;
    }

    // Guessing from the last walk lets the CPU work on several frames at once; a lookup would not.
    MXT_INLINE const Site* site_for(uintptr_t address, size_t depth) {
        const Site*& guess = guesses_[depth % guess_count];
        if (MXT_UNLIKELY(guess->address != address)) guess = &site_at(address, generation_);
        return guess;
    }

    // For a frame that `step` could not leave: whether that is because it has no caller.
    bool is_outermost(Position at) const;

    // For a frame that `step` could not leave: goes on to the managed method whose P/Invoke led there.
    enum class Resumed { no, at_caller, at_earlier_caller };
    Resumed resume_at_pinvoke(Position& at);

    // Whether the frames so far follow from slots in the thread's own stack and nothing else.
    bool is_repeatable() const { return repeatable_; }

    bool is_on_own_stack(uintptr_t address) const { return stack_.is_known(address); }

    static uintptr_t offset(uintptr_t base, int32_t distance) {
        return base + static_cast<uintptr_t>(distance);
    }

private:
    static constexpr size_t guess_count = 32;

    bool forget();
    bool step_with_care(Position& at);
    bool read(uintptr_t address, uintptr_t& value);
    uintptr_t true_thumb_fp(const Registers& now);  // Only on 32-bit ARM.

    StackMemory stack_;
    uint32_t generation_;
    bool repeatable_;
    uint8_t signals_crossed_;
    const Site* guesses_[guess_count];
};

}  // namespace mxt

// The frames of a thread's previous walk, with the stack slots that prove them still there.
#pragma once

#include "shadowstack/base/vector.h"
#include "shadowstack/tree/call_tree.h"
#include "shadowstack/unwind/stepper.h"

namespace mxt {

// Testing a slot takes a fraction of the time of a step, because no test waits for another.
class LastWalk {
public:
    void clear() {
        frames_.clear();
        slots_.clear();
    }

    bool empty() const { return frames_.empty(); }
    NodeId innermost_node() const { return frames_.back().node; }

    // Call this before a walk. A slot that still holds its value may be a leftover, so the frames that
    // remain count only once the walk has met one of them.
    MXT_INLINE void drop_changed() {
        const Slot* slot = slots_.begin();
        const Slot* end = slots_.end();
        for (; end - slot >= 4; slot += 4) {
            if (slot[0].change() | slot[1].change() | slot[2].change() | slot[3].change()) break;
        }
        while (slot != end && !slot->change()) slot++;
        intact_slots_ = static_cast<uint32_t>(slot - slots_.begin());
    }

    // Drops the frames that the walk has passed, and tells whether the innermost one left is `now`.
    MXT_INLINE bool meets(const Registers& now) {
        for (; !frames_.empty(); frames_.pop()) {
            const KnownFrame& known = frames_.back();
            if (known.slot_count > intact_slots_ || known.registers.sp < now.sp) continue;
#ifdef MXT_HAS_THUMB_FP
            if (known.depends_on_fp && known.registers.thumb_fp != now.thumb_fp) return false;
#endif
            return known.registers.sp == now.sp && known.registers.pc == now.pc &&
                   (!known.depends_on_fp || known.registers.fp == now.fp);
        }
        return false;
    }

    // Makes room for `count` calls of `push`.
    MXT_INLINE bool prepare(size_t count) {
        slots_.shorten(empty() ? 0 : frames_.back().slot_count);
        return frames_.reserve(frames_.size() + count) && slots_.reserve(slots_.size() + 3 * count);
    }

    // Adds a frame that the innermost one called.
    MXT_INLINE void push(const Position& at, NodeId node) {
        const Rule& rule = at.site->rule;
        bool depends_on_fp = rule.uses_fp();
        if (MXT_LIKELY(!empty())) {
            const KnownFrame& caller = frames_.back();
            uintptr_t fp_base = caller.registers.sp;
            watch(caller.registers.sp, rule.return_address);
            if (MXT_UNLIKELY(rule.kind == RuleKind::behind_fp))
                watch(fp_base = at.registers.fp, rule.caller_sp);
            // Where no caller needs it, the register holds data that changes all the time.
            if (caller.depends_on_fp && rule.restores_fp) watch(fp_base, rule.saved_fp);
            depends_on_fp |= caller.depends_on_fp && !rule.restores_fp;
#ifdef MXT_HAS_THUMB_FP
            if (caller.depends_on_fp && rule.saved_thumb_fp) watch(fp_base, rule.saved_thumb_fp);
            depends_on_fp |= caller.depends_on_fp && !rule.saved_thumb_fp;
#endif
        }
        frames_.push_reserved({at.registers, node, static_cast<uint32_t>(slots_.size()), depends_on_fp});
    }

private:
    struct Slot {
        uintptr_t address;
        uintptr_t value;

        uintptr_t change() const { return load<uintptr_t>(address) ^ value; }
    };

    struct KnownFrame {
        Registers registers;
        NodeId node;
        uint32_t slot_count;  // The slots that lead from here to the outermost frame.
        bool depends_on_fp;
    };

    MXT_INLINE void watch(uintptr_t base, int32_t distance) {
        uintptr_t address = Stepper::offset(base, distance);
        slots_.push_reserved({address, load<uintptr_t>(address)});
    }

    Vector<KnownFrame, Use::tables> frames_;  // Outermost first.
    Vector<Slot, Use::tables> slots_;
    uint32_t intact_slots_;
};

}  // namespace mxt

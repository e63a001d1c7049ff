// The frames of a thread's previous walk, with the stack slots that prove them still there.
#pragma once

#include "shadowstack/base/vector.h"
#include "shadowstack/shadow_stack.h"
#include "shadowstack/tree/call_tree.h"
#include "shadowstack/unwind/stepper.h"

namespace mxt {

// Where no caller needs the frame pointer, the register holds data that changes all the time.
MXT_INLINE bool is_same_frame(const Registers& one, const Registers& other, bool depends_on_fp) {
#ifdef MXT_HAS_THUMB_FP
    if (depends_on_fp && one.thumb_fp != other.thumb_fp) return false;
#endif
    return one.sp == other.sp && one.pc == other.pc && (!depends_on_fp || one.fp == other.fp);
}

// Testing a slot takes a fraction of the time of a step, because no test waits for another.
class LastWalk {
public:
    struct Slot {
        uintptr_t address;
        uintptr_t value;

        uintptr_t change() const { return load<uintptr_t>(address) ^ value; }
    };

    struct KnownFrame {
        Registers registers;
        NodeId node;
        uint32_t slot_count;  // The slots that lead from here to the outermost frame.
        FrameId hooked;       // As in its Site.
        bool depends_on_fp;
    };

    // Frames count from the outermost.
    uint32_t size() const { return static_cast<uint32_t>(frames_.size()); }
    const KnownFrame& operator[](size_t index) const { return frames_[index]; }
    const KnownFrame& innermost() const { return frames_.back(); }
    void shorten(uint32_t count) { frames_.shorten(count); }

    // The slots of the first `count` frames end here.
    const Slot* slots_after(uint32_t count) const {
        return slots_.begin() + (count ? frames_[count - 1].slot_count : 0);
    }

    // Where the frame at `index` keeps its return address. The outermost frame has none.
    const Slot& return_slot(uint32_t index) const { return *slots_after(index); }

    // The frame that made `node`, or 0 if there is none or it has no caller.
    uint32_t index_of(NodeId node) {
        auto is_at = [&](uint32_t index) {
            return frames_[index].node == node && frames_[index - 1].node != node;
        };
        if (last_found_ && last_found_ < size() && is_at(last_found_)) return last_found_;
        for (last_found_ = 1; last_found_ < size(); last_found_++) {
            if (is_at(last_found_)) return last_found_;
        }
        return last_found_ = 0;
    }

    // Whether the entry's callers are here, provided that its call is still running.
    MXT_INLINE bool has_callers_of(const ShadowEntry& entry) const {
        return entry.callers - 1 < size() && frames_[entry.callers - 1].registers.sp == entry.caller_sp &&
               (entry.callers == size() || frames_[entry.callers].hooked == entry.method);
    }

    // Tells an entry where its callers end, if its call is one of these frames. They must all be running.
    void locate(ShadowEntry& entry) const {
        uint32_t callers = count_up_to(
            size(), [&](uint32_t index) { return frames_[index].registers.sp < entry.caller_sp; });
        entry.callers = callers < size() ? callers : 0;
        if (!has_callers_of(entry)) entry.callers = 0;
    }

    // Call this before `meets`. The first `trusted` frames are taken as they are. A slot that still holds its
    // value may be a leftover, so the other frames count only once the walk has met one of them.
    MXT_INLINE void find_changes(uint32_t trusted) {
        const Slot* slot = slots_after(trusted);
        const Slot* end = slots_after(size());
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
            return is_same_frame(known.registers, now, known.depends_on_fp);
        }
        return false;
    }

    // Makes room for `count` calls of `push`.
    MXT_INLINE bool prepare(size_t count) {
        slots_.shorten(frames_.empty() ? 0 : frames_.back().slot_count);
        return frames_.reserve(frames_.size() + count) && slots_.reserve(slots_.size() + 3 * count);
    }

    // Adds a frame that the innermost one called.
    MXT_INLINE void push(const Position& at, NodeId node) {
        const Rule& rule = at.site->rule;
        bool depends_on_fp = rule.uses_fp();
        if (MXT_LIKELY(!frames_.empty())) {
            const KnownFrame& caller = frames_.back();
            uintptr_t fp_base = caller.registers.sp;
            watch(caller.registers.sp, rule.return_address);
            if (MXT_UNLIKELY(rule.kind == RuleKind::behind_fp))
                watch(fp_base = at.registers.fp, rule.caller_sp);
            if (caller.depends_on_fp && rule.restores_fp) watch(fp_base, rule.saved_fp);
            depends_on_fp |= caller.depends_on_fp && !rule.restores_fp;
#ifdef MXT_HAS_THUMB_FP
            if (caller.depends_on_fp && rule.saved_thumb_fp) watch(fp_base, rule.saved_thumb_fp);
            depends_on_fp |= caller.depends_on_fp && !rule.saved_thumb_fp;
#endif
        }
        frames_.push_reserved(
            {at.registers, node, static_cast<uint32_t>(slots_.size()), at.site->hooked, depends_on_fp});
    }

private:
    MXT_INLINE void watch(uintptr_t base, int32_t distance) {
        uintptr_t address = Stepper::offset(base, distance);
        slots_.push_reserved({address, load<uintptr_t>(address)});
    }

    Vector<KnownFrame, Use::tables> frames_;
    Vector<Slot, Use::tables> slots_;
    uint32_t intact_slots_;
    uint32_t last_found_;
};

}  // namespace mxt

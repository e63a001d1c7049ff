// Undoes a prologue's pushes, as both the native and the managed tables describe them.
#pragma once

#include "shadowstack/unwind/rule.h"

namespace mxt {

class PoppedFrame {
public:
    static constexpr unsigned thumb_fp = 7, fp = 11, sp = 13, lr = 14, pc = 15;

    // The registers from r4 to `last`.
    static uint32_t from_r4(uint32_t last, bool with_lr) { return ((2u << last) - 16) | with_lr << lr; }

    void skip(uint32_t bytes) { size_ += bytes; }

    // The lowest register lies lowest.
    void pop(uint32_t mask) {
        for (unsigned number = 0; number <= pc; number++) {
            if (!(mask >> number & 1)) continue;
            slots_[number] = size_;
            size_ += 4;
        }
        popped_ |= mask;
    }

    bool has_popped(uint32_t mask = ~0u) const { return popped_ & mask; }

    // `kind` tells which register the frame was measured from.
    Rule rule(RuleKind kind) const {
        if (kind == RuleKind::from_sp && has_popped(1 << sp) && has_popped(1 << pc)) return saved_context();
        unsigned link = has_popped(1 << pc) ? pc : lr;
        auto thumb_slot = static_cast<int16_t>(from_top(thumb_fp));
        if (!has_popped(1 << link) || has_popped(1 << sp) || thumb_slot != from_top(thumb_fp)) return {};
        return {kind,         static_cast<int32_t>(size_), from_top(link),
                from_top(fp), has_popped(1 << fp),         thumb_slot};
    }

    // For a frame whose r11 points at the saved r11.
    Rule rule_by_saved_fp() const {
        Rule found = has_popped(1 << fp) ? rule(RuleKind::from_fp) : Rule{};
        found.caller_sp = static_cast<int32_t>(size_ - slots_[fp]);
        return found;
    }

private:
    // A frame that holds all the registers of interrupted code.
    Rule saved_context() const {
        auto slot = [this](unsigned number) { return static_cast<int16_t>(slots_[number]); };
        return {RuleKind::signal, slot(sp), slot(pc), slot(fp), has_popped(1 << fp), slot(thumb_fp)};
    }

    int32_t from_top(unsigned number) const {
        return has_popped(1 << number) ? static_cast<int32_t>(slots_[number] - size_) : 0;
    }

    uint32_t size_ = 0;
    uint32_t popped_ = 0;
    uint32_t slots_[pc + 1] = {};
};

}  // namespace mxt

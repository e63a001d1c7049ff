#include <signal.h>
#include <ucontext.h>

#include <cstddef>

#include "shadowstack/unwind/eh_frame.h"
#include "shadowstack/unwind/xdata.h"

namespace mxt {
namespace {

constexpr int32_t context_slot(size_t offset) {
    return static_cast<int32_t>(sizeof(siginfo_t) + offsetof(ucontext_t, uc_mcontext) + offset);
}

// Every managed frame saves x29 and x30 as a pair, and a method's x29 then points at it.
struct Prologue {
    uint32_t frame_size = 0;
    uint32_t pair = UINT32_MAX;  // From the stack pointer.
    bool sets_fp = false;
};

// Returns false for a code that the runtime does not write.
bool undo(uint32_t code, Xdata& codes, uint32_t following_pairs, Prologue& prologue) {
    uint32_t& size = prologue.frame_size;
    if (code < 0x40) {
        constexpr uint32_t pairs_from_x19_to_fp = 5;
        if (code >= 0x20 && following_pairs == pairs_from_x19_to_fp)
            prologue.pair = size + 16 * following_pairs;
        size += (code & 31) * (code < 0x20 ? 16 : 8);
    } else if (code < 0x80) {
        prologue.pair = size + (code & 63) * 8;
    } else if (code < 0xC0) {
        prologue.pair = size;
        size += (code & 63) * 8 + 8;
    } else if (code < 0xDF) {
        uint32_t both = code << 8 | codes.next();
        uint32_t offset = (both & 63) * 8;
        if (code < 0xC8) {
            size += (both & 0x7FF) * 16;
        } else if (code < 0xD0) {
            bool moves_sp = code >= 0xCC;
            if (19 + (both >> 6 & 15) + 2 * following_pairs == dwarf_fp)
                prologue.pair = size + (moves_sp ? 0 : offset) + 16 * following_pairs;
            if (moves_sp) size += offset + 8;
        } else if (code == 0xDA || code == 0xDB) {
            size += offset + 8;
        } else if (code == 0xD4 || code == 0xD5 || code == 0xDE) {
            size += (both & 31) * 8 + 8;
        }
    } else if (code == 0xE0) {
        size += codes.next(3) * 16;
    } else if (code == 0xE1 || code == 0xE2) {
        codes.next(code - 0xE1);
        prologue.sets_fp = true;
    } else {
        // nop, the start of the prologue that a fragment inherits, save_next and pac_sign_lr.
        return code == 0xE3 || code == 0xE5 || code == 0xE6 || code == 0xFC;
    }
    return true;
}

}  // namespace

Rule rule_after_prologue(Xdata codes, bool by_fp) {
    constexpr uint32_t end = 0xE4, save_next = 0xE6;
    Prologue prologue;
    for (uint32_t code, following_pairs = 0; (code = codes.next()) != end;) {
        if (!codes.ok() || !undo(code, codes, following_pairs, prologue)) return {};
        following_pairs = code == save_next ? following_pairs + 1 : 0;
    }
    if (!codes.ok() || prologue.pair >= prologue.frame_size || prologue.frame_size > INT32_MAX) return {};
    auto above_pair = static_cast<int32_t>(prologue.frame_size - prologue.pair);
    if (by_fp || prologue.sets_fp) return {RuleKind::from_fp, above_pair, 8 - above_pair, -above_pair, true};
    return {RuleKind::from_sp, static_cast<int32_t>(prologue.frame_size), 8 - above_pair, -above_pair, true};
}

// `mov x8, 139; svc 0`
Rule signal_rule(uintptr_t return_address) {
    if (Cursor().at<uint64_t>(return_address) != 0xD4000001D2801168) return {};
    return {RuleKind::signal, context_slot(offsetof(mcontext_t, sp)), context_slot(offsetof(mcontext_t, pc)),
            context_slot(offsetof(mcontext_t, regs) + dwarf_fp * 8), true};
}

Rule native_rule(const NativeModule& module, uintptr_t return_address) {
    return eh_frame_rule(module, return_address - 1);
}

bool is_function_start(const NativeModule& module, uintptr_t address) {
    return eh_frame_starts_at(module, address);
}

}  // namespace mxt

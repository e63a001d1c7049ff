// Native code: the .ARM.exidx and .ARM.extab tables of the exception handling ABI.
#include <signal.h>
#include <ucontext.h>

#include <cstddef>

#include "shadowstack/base/cursor.h"
#include "shadowstack/unwind/arm/epilogue.h"
#include "shadowstack/unwind/arm/frame.h"
#include "shadowstack/unwind/arm/instructions.h"
#include "shadowstack/unwind/cpu.h"

namespace mxt {
namespace {

constexpr uint32_t finish = 0xB0;

// Reads an address that is stored as 31 bits, relative to its own place.
uintptr_t linked_address(Cursor& cursor, uintptr_t place) {
    return place + static_cast<uintptr_t>(static_cast<int32_t>(cursor.at<uint32_t>(place) << 1) >> 1);
}

// The entry of the last function that starts at or before `address`, or 0.
uintptr_t find_entry(Cursor& cursor, const NativeModule& module, uintptr_t address) {
    auto entry = [&](uint32_t index) { return module.unwind_index + index * 8; };
    uint32_t before = count_up_to(module.unwind_index_size / 8, [&](uint32_t index) {
        return code_address(linked_address(cursor, entry(index))) > address;
    });
    return before ? entry(before - 1) : 0;
}

// The instructions are bytes packed into words, highest first.
class Instructions {
public:
    Instructions(Cursor& cursor, uintptr_t entry) : cursor_(cursor) {
        constexpr uint32_t cannot_unwind = 1, compact = 1u << 31;
        word_ = cursor.at<uint32_t>(entry + 4);
        if (word_ == cannot_unwind) cursor.fail();
        if (!(word_ & compact)) word_ = cursor.at<uint32_t>(linked_address(cursor, entry + 4));
        if (!(word_ & compact)) {
            // The address of a personality routine. Those of GCC and Clang are followed by this layout.
            word_ = cursor.next<uint32_t>();
            words_left_ = word_ >> 24;
        } else if (word_ >> 24 != 0x80) {
            if (word_ >> 24 > 0x82) cursor.fail();
            words_left_ = word_ >> 16 & 0xFF;
            bytes_left_ = 2;
        }
    }

    uint32_t next() {
        if (!bytes_left_) {
            if (!words_left_) return finish;
            word_ = cursor_.next<uint32_t>();
            words_left_--;
            bytes_left_ = 4;
        }
        return word_ >> 8 * --bytes_left_ & 0xFF;
    }

    uint32_t next_leb() {
        uint32_t value = 0;
        for (uint32_t shift = 0, byte = 0x80; (byte & 0x80) && shift < 32; shift += 7)
            value |= ((byte = next()) & 0x7F) << shift;
        return value;
    }

private:
    Cursor& cursor_;
    uint32_t word_;
    uint32_t words_left_ = 0;
    uint32_t bytes_left_ = 3;
};

Rule run(Instructions instructions) {
    PoppedFrame frame;
    RuleKind kind = RuleKind::from_sp;
    for (uint32_t code; (code = instructions.next()) != finish;) {
        if (code < 0x80) {
            uint32_t bytes = (code & 63) * 4 + 4;
            frame.skip(code < 0x40 ? bytes : 0 - bytes);
        } else if (code < 0x90) {
            uint32_t mask = (code & 15) << 12 | instructions.next() << 4;
            if (!mask) return {};
            frame.pop(mask);
        } else if (code == (0x90 | frame.fp) || code == (0x90 | frame.thumb_fp)) {
            if (frame.has_popped()) return {};
            frame = {};
            kind = (code & 15) == frame.fp ? RuleKind::from_fp : RuleKind::from_thumb_fp;
        } else if (code >> 4 == 0xA) {
            frame.pop(frame.from_r4(4 + (code & 7), code & 8));
        } else if (code == 0xB1) {
            frame.pop(instructions.next() & 15);
        } else if (code == 0xB2) {
            frame.skip(0x204 + instructions.next_leb() * 4);
        } else if (code == 0xB3 || code == 0xC8 || code == 0xC9) {  // Floating-point registers.
            frame.skip((instructions.next() & 15) * 8 + (code == 0xB3 ? 12 : 8));
        } else if (code >> 3 == 0xB8 >> 3 || code >> 3 == 0xD0 >> 3) {
            frame.skip((code & 7) * 8 + (code < 0xD0 ? 12 : 8));
        } else {
            return {};
        }
    }
    return frame.rule(kind);
}

// `mov r7, number; svc`, as ARM code or in either Thumb spelling.
bool is_system_call(uintptr_t address, uint32_t number) {
    Cursor code(address);
    auto first = code.next<uint32_t>();
    auto second = code.next<uint32_t>();
    return (first == (0xE3A07000 | number) && second >> 24 == 0xEF) || first == (0xDF002700 | number) ||
           (first == (0x0700F04F | number << 16) && (second & 0xFFFF) == 0xDF00);
}

}  // namespace

Rule signal_rule(uintptr_t return_address) {
    bool has_info = is_system_call(return_address, SYS_rt_sigreturn);
    if (!has_info && !is_system_call(return_address, SYS_sigreturn)) return {};
    // The runtime imitates this code after a call, for a frame of its own that the tables describe.
    if (instruction_set_at(return_address)) return {};
    auto slot = [=](size_t offset) {
        return static_cast<int16_t>((has_info ? sizeof(siginfo_t) : 0) + offsetof(ucontext_t, uc_mcontext) +
                                    offset);
    };
    return {RuleKind::signal,
            slot(offsetof(mcontext_t, arm_sp)),
            slot(offsetof(mcontext_t, arm_pc)),
            slot(offsetof(mcontext_t, arm_fp)),
            true,
            slot(offsetof(mcontext_t, arm_r7))};
}

Rule native_rule(const NativeModule& module, uintptr_t return_address) {
    Cursor cursor;
    uintptr_t entry = find_entry(cursor, module, return_address - 1);
    Rule rule = entry ? run({cursor, entry}) : Rule{};
    if (cursor.ok() && rule.kind != RuleKind::unknown) return rule;
    // The tables say of a thread's first frame only what they say of all code compiled without them.
    if (is_system_call(return_address, SYS_exit)) return {RuleKind::outermost};
    return rule_from_epilogue(return_address);
}

bool is_function_start(const NativeModule& module, uintptr_t address) {
    Cursor cursor;
    uintptr_t entry = find_entry(cursor, module, address);
    return entry && code_address(linked_address(cursor, entry)) == address;
}

}  // namespace mxt

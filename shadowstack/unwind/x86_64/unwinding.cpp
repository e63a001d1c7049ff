#include <sys/auxv.h>
#include <ucontext.h>

#include <cstddef>

#include "shadowstack/base/cursor.h"
#include "shadowstack/unwind/cpu.h"
#include "shadowstack/unwind/eh_frame.h"
#include "shadowstack/unwind/x86_64/epilogue.h"

namespace mxt {
namespace {

// `mov rax, 15; syscall`. Not every C library describes it in its tables.
bool is_signal_return(uintptr_t address) {
    Cursor code(address);
    return code.next<uint64_t>() == 0x0F0000000FC0C748 && code.next<uint8_t>() == 0x05;
}

constexpr int32_t context_slot(size_t number) {
    return static_cast<int32_t>(offsetof(ucontext_t, uc_mcontext) + number * sizeof(greg_t));
}

// Managed code uses the UNWIND_INFO of Windows, with one operation added.
struct UnwindInfo {
    uint8_t version_and_flags;
    uint8_t prologue_size;
    uint8_t slot_count;
    uint8_t frame_register_and_offset;
};

enum Operation : uint8_t {
    push = 0,
    allocate_large = 1,
    allocate_small = 2,
    set_frame = 3,
    save = 4,
    save_far = 5,
    save_vector = 8,
    save_vector_far = 9,
    set_frame_large = 11,
};

constexpr uint8_t rbp = 5;

struct Prologue {
    bool understood;
    uint32_t size;
    uint32_t frame_size;  // From the stack pointer to the return address.
    bool saves_fp;
    uint32_t saved_fp;  // From the stack pointer.
    bool sets_fp;       // Told only by methods that move the stack pointer later.
    uint32_t fp;        // From the stack pointer.
    bool takes_over;    // It starts on top of the frame of the slower version that it replaced.
};

// Undoes what the prologue has done after `executed` bytes, last step first.
Prologue read_prologue(uintptr_t unwind_info, uintptr_t executed) {
    Cursor cursor(unwind_info);
    auto info = cursor.next<UnwindInfo>();
    Prologue prologue{};
    prologue.size = info.prologue_size;
    for (uintptr_t end = cursor.position + info.slot_count * 2u; cursor.position < end;) {
        auto done_at = cursor.next<uint8_t>();
        auto code = cursor.next<uint8_t>();
        uint32_t detail = code >> 4;
        Prologue undone = prologue;
        auto note_save = [&](uint32_t place) {
            if (detail != rbp) return;
            undone.saves_fp = true;
            undone.saved_fp = place;
        };
        switch (code & 15) {
            case push:
                note_save(prologue.frame_size);
                undone.frame_size += 8;
                break;
            case allocate_large:
                undone.frame_size += detail ? cursor.next<uint32_t>() : cursor.next<uint16_t>() * 8u;
                break;
            case allocate_small:
                undone.frame_size += detail * 8 + 8;
                break;
            case set_frame:
            case set_frame_large:
                undone.sets_fp = true;
                undone.fp = prologue.frame_size + 16 * ((code & 15) == set_frame
                                                            ? info.frame_register_and_offset >> 4u
                                                            : cursor.next<uint32_t>());
                break;
            case save:
                note_save(cursor.next<uint16_t>() * 8u);
                break;
            case save_far:
                note_save(cursor.next<uint32_t>());
                break;
            case save_vector:
                cursor.next<uint16_t>();
                break;
            case save_vector_far:
                cursor.next<uint32_t>();
                break;
            default:
                return {};
        }
        undone.takes_over |= done_at == 0;
        if (done_at <= executed) prologue = undone;
    }
    prologue.understood = cursor.ok();
    return prologue;
}

Rule rule_after(const Prologue& prologue) {
    if (!prologue.understood) return {};
    uint32_t caller_sp = prologue.frame_size + 8;
    return {prologue.sets_fp ? RuleKind::from_fp : RuleKind::from_sp,
            static_cast<int32_t>(caller_sp - prologue.fp), -8,
            prologue.saves_fp ? static_cast<int32_t>(prologue.saved_fp - caller_sp) : 0, prologue.saves_fp};
}

// Looks for `lea rbp, [rsp + offset]` or `mov rbp, rsp`, which closely follows what the table describes.
bool find_frame_setup(uintptr_t start, Prologue& prologue) {
    Cursor code;
    for (uintptr_t at = start + prologue.size; at < start + prologue.size + 96; at++) {
        auto bytes = code.at<uint32_t>(at);
        if (bytes == 0x246C8D48) {
            prologue.fp = code.next<uint8_t>();
        } else if (bytes == 0x24AC8D48) {
            prologue.fp = code.next<uint32_t>();
        } else if (bytes != 0x242C8D48 && (bytes & 0xFFFFFF) != 0xEC8B48) {
            continue;
        }
        return prologue.sets_fp = true;
    }
    return false;
}

// A handler runs with its method's rbp, which leads straight past the frames in between.
Rule handler_rule(const ManagedCode& code) {
    if (code.body.unwind_info) {
        Prologue prologue = read_prologue(code.base + code.body.unwind_info, UINTPTR_MAX);
        if (prologue.takes_over) {
            bool found = prologue.sets_fp || find_frame_setup(code.base + code.body.begin, prologue);
            return found ? rule_after(prologue) : Rule{};
        }
    }
    return {RuleKind::from_fp, 16, -8, -16, true};
}

}  // namespace

Rule signal_rule(uintptr_t return_address) {
    if (!is_signal_return(return_address)) return {};
    return {RuleKind::signal, context_slot(REG_RSP), context_slot(REG_RIP), context_slot(REG_RBP), true};
}

Rule native_rule(const NativeModule& module, uintptr_t return_address) {
    Rule rule = eh_frame_rule(module, return_address - 1);
#ifndef __GLIBC__
    // musl is built without tables. It is also the loader.
    if (rule.kind == RuleKind::unknown && module.start == getauxval(AT_BASE))
        rule = rule_from_epilogue({module.start, module.end - module.start}, return_address);
#endif
    return rule;
}

bool is_function_start(const NativeModule& module, uintptr_t address) {
    return eh_frame_starts_at(module, address);
}

uint32_t function_end(uintptr_t base, const RuntimeFunction& function) {
    constexpr uint8_t version_1_with_handlers = 0x19;
    auto info = Cursor().at<UnwindInfo>(base + function.unwind_info);
    return info.version_and_flags == version_1_with_handlers ? function.end : 0;
}

Rule managed_rule(const ManagedCode& code, uintptr_t return_address) {
    if (code.part == MethodPart::handler) return handler_rule(code);
    uintptr_t executed = return_address - code.base - code.function.begin;
    return rule_after(read_prologue(code.base + code.function.unwind_info, executed));
}

}  // namespace mxt

#include "shadowstack/unwind/stepper.h"

#include <link.h>
#include <sys/auxv.h>

#include "shadowstack/clr_internals/runtime_thread.h"
#include "shadowstack/unwind/cpu.h"

namespace mxt {

namespace {

// Each signal frame can lead anywhere, so junk could make them a loop.
constexpr uint8_t most_signals = 64;

}  // namespace

bool Stepper::forget() {
    generation_ = settled_generation();
    for (const Site*& guess : guesses_) guess = &site_at(0, generation_);
    return false;
}

bool Stepper::is_outermost(Position at) const {
    if (at.site->rule.kind == RuleKind::outermost) return true;
    if (at.site->kind != native_code) return false;
    constexpr uintptr_t start_code_size = 128;
    // The program's start-up code has no table on 32-bit ARM, nor with some toolchains.
    if (at.site->address - code_address(getauxval(AT_ENTRY)) < start_code_size) return true;
    const NativeModule& module = native_module(frames[at.site->frame].module);
#ifdef __arm__
    // glibc's start_thread may have none here. Its frame of about 320 bytes ends with a return into clone.
    for (uintptr_t slot = at.registers.sp; slot < at.registers.sp + 352 && stack_.is_known(slot); slot += 4) {
        uintptr_t address = code_address(load<uintptr_t>(slot));
        if (address < module.start || address >= module.end) continue;
        if (native_rule(module, address).kind == RuleKind::outermost) return true;
    }
#endif
    // The loader's start-up code runs the libraries' constructors, and has no table. On musl the loader is
    // also the C library.
    return module.start == getauxval(AT_BASE) &&
           (at.site->address - module.bias - load<ElfW(Ehdr)>(module.start).e_entry < start_code_size ||
            stack_.starts_thread(at.registers.sp));
}

Stepper::Resumed Stepper::resume_at_pinvoke(Position& at) {
    auto is_above = [&](uintptr_t address) {
        return address > at.registers.sp && (stack_.is_known(address) || stack_.learn(address));
    };
    auto is_managed = [&](uintptr_t pc) { return site_at(pc, generation_).kind == managed_code; };
    PInvokeCaller caller;
    if (!find_pinvoke_caller(is_above, is_managed, caller)) return Resumed::no;
    repeatable_ = false;
    at = {caller.registers, &site_at(caller.registers.pc, generation_)};
    return caller.is_innermost ? Resumed::at_caller : Resumed::at_earlier_caller;
}

// Other stacks, for signals or coroutines, can be unmapped at any time between walks.
bool Stepper::read(uintptr_t address, uintptr_t& value) {
    if (address % sizeof value) return false;
    if (!stack_.is_known(address) && !stack_.learn(address)) {
        repeatable_ = false;
        if (!is_readable(address)) return false;
    }
    value = load<uintptr_t>(address);
    return true;
}

bool Stepper::step_with_care(Position& at) {
    const Rule& rule = at.site->rule;
    const Registers& now = at.registers;
    if (rule.kind >= RuleKind::outermost) return false;
    if (repeatable_) signals_crossed_ = 0;
    Registers caller = now;
    caller.sp = offset(rule.uses_fp() ? now.fp : now.sp, rule.caller_sp);
#ifdef MXT_HAS_THUMB_FP
    if (rule.kind == RuleKind::from_thumb_fp) caller.sp = offset(true_thumb_fp(now), rule.caller_sp);
#endif
    bool is_signal = rule.kind == RuleKind::signal;
    bool is_realigned = rule.kind == RuleKind::behind_fp;
    if ((is_signal || is_realigned) && !read(caller.sp, caller.sp)) return false;
    if (is_signal) repeatable_ = false;
    if (is_signal ? ++signals_crossed_ > most_signals : caller.sp <= now.sp) return false;

    uintptr_t base = is_signal ? now.sp : caller.sp;
    uintptr_t pc_slot = offset(base, rule.return_address);
    if (!read(pc_slot, caller.pc)) return false;
    if (rule.restores_fp && !read(offset(is_realigned ? now.fp : base, rule.saved_fp), caller.fp))
        return false;
#ifdef MXT_HAS_THUMB_FP
    if (rule.saved_thumb_fp && !read(offset(base, rule.saved_thumb_fp), caller.thumb_fp)) return false;
#endif
    // An interrupted instruction has not run yet. The address after its first byte reads as a return to it.
    const Site* site = &site_at(code_address(caller.pc) + is_signal, generation_);
    if (site->is_function_start && at.site->kind == managed_code) {
        repeatable_ = false;
        uintptr_t true_pc = find_hijacked_return(pc_slot, [&](uintptr_t pc) {
            return site_at(code_address(pc), generation_).kind != hidden_code;
        });
        // The GC may have put it back meanwhile.
        site = &site_at(code_address(true_pc ? true_pc : load<uintptr_t>(pc_slot)), generation_);
    }
    caller.pc = site->address;
    at = {caller, site};
    return true;
}

}  // namespace mxt

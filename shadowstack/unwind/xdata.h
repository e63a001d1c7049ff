// Managed code on both ARM CPUs is described by the .xdata records of Windows.
#pragma once

#include "shadowstack/base/cursor.h"
#include "shadowstack/unwind/cpu.h"

namespace mxt {

class Xdata {
public:
    Xdata(uintptr_t base, const RuntimeFunction& function) : cursor_(base + function.unwind_info) {
        constexpr uint32_t one_epilogue = 1 << 21;
        auto header = cursor_.next<uint32_t>();
        // Version 0 with a handler. The runtime never uses the packed form, which sets the lowest bits.
        if (function.unwind_info % 4 || (header >> 18 & 7) != 4) cursor_.fail();
        end_ = function.start() + (header & 0x3FFFF) * (is_wide ? 4 : 2);
        uint32_t counts = header >> (is_wide ? 22 : 23);
        uint32_t epilogues = counts & 31, words = counts >> 5;
        if (!counts) {
            counts = cursor_.next<uint32_t>();
            epilogues = counts & 0xFFFF, words = counts >> 16 & 0xFF;
        }
        if (!(header & one_epilogue)) cursor_.position += epilogues * 4;
        codes_end_ = cursor_.position + words * 4;
    }

    bool ok() const { return cursor_.ok(); }
    uint32_t function_end() const { return ok() ? end_ : 0; }

    // The prologue's codes, last step first. Operands are big-endian.
    uint32_t next(unsigned bytes = 1) {
        uint32_t value = 0;
        for (; bytes; bytes--) value = value << 8 | cursor_.next<uint8_t>();
        if (cursor_.position > codes_end_) cursor_.fail();
        return value;
    }

private:
    static constexpr bool is_wide = sizeof(uintptr_t) == 8;

    Cursor cursor_;
    uint32_t end_;
    uintptr_t codes_end_;
};

// Each CPU has its own codes. `by_fp` asks for a rule that does not need the stack pointer.
Rule rule_after_prologue(Xdata codes, bool by_fp);

}  // namespace mxt

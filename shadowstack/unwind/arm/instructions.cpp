// The encodings are those of the ARMv7-A Architecture Reference Manual, chapters A5 and A6.
#include "shadowstack/unwind/arm/instructions.h"

#include "shadowstack/unwind/arm/frame.h"

namespace mxt {
namespace {

constexpr uint32_t sp = PoppedFrame::sp, pc = PoppedFrame::pc, always = 14;

uint32_t bits(uint32_t word, unsigned lowest, unsigned count) { return word >> lowest & ((1u << count) - 1); }

uint32_t sign_extended(uint32_t value, unsigned width) {
    return static_cast<uint32_t>(static_cast<int32_t>(value << (32 - width)) >> (32 - width));
}

uint32_t rotated_right(uint32_t value, unsigned by) { return value >> by | value << (-by & 31); }

Instruction add(uint32_t to, uint32_t from, uint32_t amount, bool subtracts = false) {
    return {Instruction::add, subtracts ? 0 - amount : amount, static_cast<uint8_t>(to),
            static_cast<uint8_t>(from)};
}

// For an instruction that writes something unknown to a register.
Instruction writing(uint32_t to) {
    return {to == pc ? Instruction::indirect_jump : to == sp ? Instruction::unknown_sp : Instruction::other};
}

Instruction conditional_jump(uint32_t target) { return {Instruction::jump, target, 0, 0, true}; }

// `here` is what an instruction reads from the program counter.
Instruction arm(uint32_t word, uint32_t here) {
    uint32_t to = bits(word, 12, 4), from = bits(word, 16, 4);
    auto is = [=](uint32_t mask, uint32_t pattern) { return (word & mask) == pattern; };
    if (word >> 20 == 0 || word >> 20 == 0xFFF) return {Instruction::not_in_body};  // A small constant.
    if (is(0xFE000000, 0xFA000000)) return {Instruction::call};
    if (word >> 28 > always) return {};
    if (is(0x0F000000, 0x0B000000) || is(0x0FFFFFF0, 0x012FFF30)) return {Instruction::call};
    if (is(0x0F000000, 0x0A000000)) return {Instruction::jump, here + sign_extended(word << 2, 26)};
    if (is(0x0FFFFFF0, 0x012FFF10)) return {Instruction::indirect_jump};
    if (is(0x0FFF0000, 0x08BD0000)) return {Instruction::pop, word & 0xFFFF};
    if (is(0x0FFF0FFF, 0x049D0004)) return {Instruction::pop, 1u << to};
    if (is(0x0FBF0E00, 0x0CBD0A00)) return add(sp, sp, (word & 0xFF) * 4);  // vpop
    if (is(0x0FFF0000, 0x092D0000) || is(0x0FFF0000, 0x052D0000) || is(0x0FF000F0, 0x07F000F0))
        return {Instruction::not_in_body};
    if (to != pc && (is(0x0FE00000, 0x02800000) || is(0x0FE00000, 0x02400000)))
        return add(to, from, rotated_right(word & 0xFF, bits(word, 8, 4) * 2), bits(word, 22, 1));
    if (to != pc && is(0x0FEF0FF0, 0x01A00000)) return add(to, word & 15, 0);
    bool is_arithmetic = is(0x0C000000, 0) && !is(0x01800000, 0x01000000) && !is(0x02000090, 0x90);
    bool is_load = is(0x0C100000, 0x04100000) && !is(0x02000010, 0x02000010);
    return is_arithmetic || is_load ? writing(to) : Instruction{};
}

Instruction short_thumb(uint32_t half, uint32_t here) {
    uint32_t low = half & 0xFF, high_register = bits(half, 7, 1) << 3 | (half & 7);
    switch (half >> 8) {
        case 0x44:
            return writing(high_register);
        case 0x46:
            return high_register == pc ? writing(pc) : add(high_register, bits(half, 3, 4), 0);
        case 0x47:
            return {low & 0x80 ? Instruction::call : Instruction::indirect_jump};
        case 0xB0:
            return add(sp, sp, (low & 0x7F) * 4, low & 0x80);
        case 0xB4:
        case 0xB5:
        case 0xDE:
            return {Instruction::not_in_body};
        case 0xBC:
            return {Instruction::pop, low};
        case 0xBD:
            return {Instruction::pop, low | 1 << pc};
        case 0xBF:
            return low & 15 ? Instruction{Instruction::if_then, 4u - __builtin_ctz(low)} : Instruction{};
        case 0xDF:
            return {};
    }
    if (!half) return {Instruction::not_in_body};
    if (half >> 10 == 0x07) return add(half & 7, bits(half, 3, 3), bits(half, 6, 3), bits(half, 9, 1));
    if (half >> 12 == 0x3) return add(bits(half, 8, 3), bits(half, 8, 3), low, bits(half, 11, 1));
    if ((half & 0xF500) == 0xB100)  // cbz and cbnz
        return conditional_jump(here + (bits(half, 9, 1) << 6 | bits(half, 3, 5) << 1));
    if (half >> 12 == 0xD) return conditional_jump(here + sign_extended(low << 1, 9));
    if (half >> 11 == 0x1C) return {Instruction::jump, here + sign_extended(half << 1, 12)};
    return {};
}

Instruction long_thumb_branch(uint32_t first, uint32_t second, uint32_t here) {
    uint32_t sign = bits(first, 10, 1), j1 = bits(second, 13, 1), j2 = bits(second, 11, 1);
    uint32_t low = bits(second, 0, 11) << 1;
    if (second & 0x4000) return {Instruction::call};
    if (second & 0x1000) {
        uint32_t top = sign << 2 | (j1 == sign) << 1 | (j2 == sign);
        return {Instruction::jump, here + sign_extended(top << 22 | bits(first, 0, 10) << 12 | low, 25)};
    }
    if (bits(first, 6, 4) >= always)
        return {first >> 4 == 0xF7F ? Instruction::not_in_body : Instruction::other};
    uint32_t top = sign << 2 | j2 << 1 | j1;
    return conditional_jump(here + sign_extended(top << 18 | bits(first, 0, 6) << 12 | low, 21));
}

Instruction long_thumb(uint32_t first, uint32_t second, uint32_t here) {
    if (first >> 11 == 0x1E && (second & 0x8000)) return long_thumb_branch(first, second, here);
    if (first == 0xE8BD) return {Instruction::pop, second};
    if (first == 0xF85D && (second & 0xFFF) == 0xB04) return {Instruction::pop, 1u << (second >> 12)};
    if ((first & 0xFFBF) == 0xECBD) return add(sp, sp, (second & 0xFF) * 4);  // vpop
    if (first == 0xE92D || (first == 0xF84D && (second & 0xF00) == 0xD00) || first >= 0xFFF0)
        return {Instruction::not_in_body};
    if (first == 0xE8FD) return writing(sp);                                    // ldrd with write-back
    if (first >> 4 == 0xE8D && second >> 5 == 0xF000 >> 5) return writing(pc);  // tbb and tbh
    if ((first & 0xFF70) == 0xF850) return writing(second >> 12);               // ldr

    uint32_t to = bits(second, 8, 4), from = first & 15;
    uint32_t constant = bits(first, 10, 1) << 11 | bits(second, 12, 3) << 8 | (second & 0xFF);
    if (to == pc) return {};  // A comparison.
    if ((first & 0xFBF0) == 0xF200 || (first & 0xFBF0) == 0xF2A0)
        return add(to, from, constant, first & 0x80);
    if ((first & 0xFBE0) == 0xF100 || (first & 0xFBE0) == 0xF1A0) {
        // The constants from 0x100 to 0x3FF stand for repeated bytes, which no frame's size is.
        if (constant >= 0x400) constant = rotated_right(0x80 | (constant & 0x7F), constant >> 7);
        return add(to, from, constant, first & 0x80);
    }
    return (first & 0xFE00) == 0xEA00 ? writing(to) : Instruction{};
}

bool is_long_thumb(uint32_t half) { return half >= 0xE800; }

bool follows_call(uintptr_t address, uintptr_t length, NextInstruction* next) {
    Cursor code(address - length);
    return next(code).kind == Instruction::call && code.position == address;
}

// Nearly all ARM instructions start with the condition "always".
bool looks_like_arm(uintptr_t address) {
    Cursor code(address - 16);
    int unconditional = 0;
    for (int word = 0; word < 8; word++) unconditional += code.next<uint32_t>() >> 28 == always;
    return unconditional >= 5;
}

}  // namespace

Instruction next_arm_instruction(Cursor& code) {
    auto here = static_cast<uint32_t>(code.position + 8);
    auto word = code.next<uint32_t>();
    Instruction instruction = arm(word, here);
    instruction.is_conditional = word >> 28 < always;
    return instruction;
}

Instruction next_thumb_instruction(Cursor& code) {
    auto here = static_cast<uint32_t>(code.position + 4);
    uint32_t first = code.next<uint16_t>();
    return is_long_thumb(first) ? long_thumb(first, code.next<uint16_t>(), here) : short_thumb(first, here);
}

NextInstruction* instruction_set_at(uintptr_t return_address) {
    if (return_address % 2) return nullptr;
    bool may_be_arm = return_address % 4 == 0 && follows_call(return_address, 4, next_arm_instruction);
    bool may_be_thumb = follows_call(return_address, 4, next_thumb_instruction) ||
                        follows_call(return_address, 2, next_thumb_instruction);
    if (may_be_arm && (!may_be_thumb || looks_like_arm(return_address))) return next_arm_instruction;
    return may_be_thumb ? next_thumb_instruction : nullptr;
}

}  // namespace mxt

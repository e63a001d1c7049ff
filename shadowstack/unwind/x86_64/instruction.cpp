#include "shadowstack/unwind/x86_64/instruction.h"

#include <cstring>

namespace mxt {
namespace {

// What follows each opcode, 16 to a row.
//   .  nothing     m  ModRM                     ?  not known here
//   b  one byte    B  ModRM and one byte        t  ModRM, and for `test` as B or Z
//   z  four bytes, or two after a prefix        Z  ModRM and the same
//   v  as z, or eight bytes with REX.W
constexpr char one_byte_forms[] =
    "mmmmbz??mmmmbz??"
    "mmmmbz??mmmmbz??"
    "mmmmbz??mmmmbz??"
    "mmmmbz??mmmmbz??"
    "????????????????"
    "................"
    "???m????zZbB????"
    "bbbbbbbbbbbbbbbb"
    "BZ?Bmmmmmmmm?m??"
    "..........?.??.."
    "????....bz......"
    "bbbbbbbbvvvvvvvv"
    "BB?.??BZ?.??????"
    "mmmm????mmmmmmmm"
    "bbbb????zz?b????"
    "?????.tt..??..mm";
constexpr char two_byte_forms[] =
    "?????.???????m??"
    "mmmmmmmmmmmmmmmm"
    "????????mmmmmmmm"
    "?.??????????????"
    "mmmmmmmmmmmmmmmm"
    "mmmmmmmmmmmmmmmm"
    "mmmmmmmmmmmmmmmm"
    "BBBBmmm?????mmmm"
    "zzzzzzzzzzzzzzzz"
    "mmmmmmmmmmmmmmmm"
    "??.mBm?????mBmmm"
    "mm?m??mmm?Bmmmmm"
    "mmBmBBBm........"
    "mmmmmmmmmmmmmmmm"
    "mmmmmmmmmmmmmmmm"
    "mmmmmmmmmmmmmmm?";

void read_operand(Cursor& code, uint8_t rex, Instruction& instruction) {
    auto byte = code.next<uint8_t>();
    instruction.mod = byte >> 6;
    instruction.reg = static_cast<uint8_t>((byte >> 3 & 7) | (rex & 4) << 1);
    instruction.rm = static_cast<uint8_t>((byte & 7) | (rex & 1) << 3);
    if (instruction.mod == 3) return;
    unsigned base = (byte & 7) == 4 ? code.next<uint8_t>() & 7 : byte & 7;
    if (instruction.mod == 1) instruction.displacement = code.next<int8_t>();
    if (instruction.mod == 2 || (instruction.mod == 0 && base == 5))
        instruction.displacement = code.next<int32_t>();
}

}  // namespace

Instruction read_instruction(Cursor& code) {
    static constexpr uint8_t prefixes[] = {0x26, 0x2E, 0x36, 0x3E, 0x64, 0x65, 0x66, 0x67, 0xF0, 0xF2, 0xF3};
    bool is_16_bit = false;
    uint8_t byte, rex = 0;
    while (memchr(prefixes, byte = code.next<uint8_t>(), sizeof prefixes)) is_16_bit |= byte == 0x66;
    if (byte >> 4 == 4) {
        rex = byte;
        byte = code.next<uint8_t>();
    }
    bool is_64_bit = rex & 8, has_two_bytes = byte == 0x0F;
    if (has_two_bytes) byte = code.next<uint8_t>();

    Instruction instruction;
    instruction.opcode = has_two_bytes ? Instruction::two_bytes | byte : byte;
    instruction.rm = static_cast<uint8_t>((byte & 7) | (rex & 1) << 3);
    char form = (has_two_bytes ? two_byte_forms : one_byte_forms)[byte];
    if (form == '?') code.fail();
    if (strchr("mBZt", form)) read_operand(code, rex, instruction);
    if (form == 't' && (instruction.reg & 7) == 0) form = byte & 1 ? 'Z' : 'B';
    if (form == 'v' && is_64_bit) {
        code.position += 8;
    } else if (strchr("bB", form)) {
        instruction.immediate = code.next<int8_t>();
    } else if (strchr("zZv", form)) {
        instruction.immediate = is_16_bit && !is_64_bit ? code.next<int16_t>() : code.next<int32_t>();
    }
    return instruction;
}

}  // namespace mxt

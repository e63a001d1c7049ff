#include "shadowstack/unwind/x86_64/epilogue.h"

#include <algorithm>
#include <iterator>

#include "shadowstack/unwind/x86_64/instruction.h"

namespace mxt {
namespace {

constexpr uint8_t rsp = 4, rbp = 5;
constexpr int32_t word = 8;

// One way through the code, and what it has done to the stack.
class Path {
public:
    uintptr_t pc;

    void apply(const Instruction& instruction) {
        uint16_t opcode = instruction.opcode;
        unsigned operation = instruction.reg & 7;
        if ((opcode >= 0x50 && opcode <= 0x57) || opcode == 0x68 || opcode == 0x6A ||
            (opcode == 0xFF && operation == 6)) {  // push
            move_sp(-word);
        } else if (opcode >= 0x58 && opcode <= 0x5F) {
            pop(instruction.rm);
        } else if (opcode == 0xC9) {  // leave
            take_sp_from_fp(0);
            pop(rbp);
        } else if ((opcode == 0x81 || opcode == 0x83) && instruction.rm_is(rsp)) {
            constexpr unsigned add = 0, subtract = 5;
            move_sp(operation == add ? instruction.immediate : -instruction.immediate);
            if (operation != add && operation != subtract) kind_ = RuleKind::unknown;
        } else if (opcode == 0x89 && instruction.rm_is(rbp)) {  // mov
            has_lost_fp_ = true;
        } else if (opcode == 0x89 && instruction.rm_is(rsp) && instruction.reg == rbp) {
            take_sp_from_fp(0);
        } else if (opcode == 0x8D && instruction.reg == rsp && instruction.mod &&
                   instruction.rm == rbp) {  // lea
            take_sp_from_fp(instruction.displacement);
        } else if (((opcode == 0x01 || opcode == 0x29 || opcode == 0x89) && instruction.rm_is(rsp)) ||
                   ((opcode == 0x03 || opcode == 0x2B || opcode == 0x8B || opcode == 0x8D) &&
                    instruction.reg == rsp)) {
            kind_ = RuleKind::unknown;  // An add, sub, mov or lea of something else.
        }
    }

    // Calls keep the stack aligned. That exposes a path which has run on into the next function, after a call
    // that never returns: it ends one word off.
    Rule rule_at_return() const {
        int32_t caller_sp = sp_ + word;
        if (caller_sp <= 0 || caller_sp % 16) return {};
        return {kind_, caller_sp, -word, restores_fp_ ? saved_fp_ - caller_sp : 0, restores_fp_};
    }

private:
    void move_sp(int32_t distance) {
        constexpr int32_t largest_frame = 1 << 20;
        if (distance < -largest_frame || distance > largest_frame) {
            kind_ = RuleKind::unknown;
        } else {
            highest_sp_ = std::max(highest_sp_, sp_ += distance);
        }
    }

    void pop(uint8_t number) {
        // A lower word has been pushed on the way, by a function that was reached through a tail call.
        if (number == rbp && sp_ == highest_sp_) {
            saved_fp_ = sp_;
            restores_fp_ = has_lost_fp_ = true;
        }
        move_sp(word);
    }

    void take_sp_from_fp(int32_t distance) {
        kind_ = has_lost_fp_ ? RuleKind::unknown : RuleKind::from_fp;
        sp_ = highest_sp_ = distance;
    }

    RuleKind kind_ = RuleKind::from_sp;  // Which register's value at the call these three count from.
    int32_t sp_ = 0, highest_sp_ = 0, saved_fp_ = 0;
    bool restores_fp_ = false;
    bool has_lost_fp_ = false;  // rbp no longer has its value at the call.
};

// It runs on the program's stack, so its lists are short.
class Search {
public:
    explicit Search(AddressRange code) : code_(code) {}

    Rule from(uintptr_t pc) {
        waiting_[waiting_count_++].pc = pc;
        Rule rule;
        while (waiting_count_ && rule.kind == RuleKind::unknown) rule = follow(waiting_[--waiting_count_]);
        return rule;
    }

private:
    Rule follow(Path path) {
        for (Cursor code(path.pc); code_.holds(code.position) && instructions_left_; instructions_left_--) {
            Instruction instruction = read_instruction(code);
            if (!code.ok()) break;
            uint16_t opcode = instruction.opcode;
            bool is_indirect_jump = opcode == 0xFF && (instruction.reg & 7) == 4;
            bool is_through_import = instruction.mod == 0 && instruction.rm == rbp;
            if (opcode == 0xC3 || (is_indirect_jump && is_through_import)) return path.rule_at_return();
            if (is_indirect_jump) break;  // It may be a switch.

            bool is_conditional = opcode >> 4 == 0x7 || opcode >> 4 == 0xF8;
            if (!is_conditional && opcode != 0xE9 && opcode != 0xEB) {
                path.apply(instruction);
                continue;
            }
            if (!is_first_visit(code.position)) break;
            path.pc = code.position + static_cast<uintptr_t>(instruction.immediate);
            if (!is_conditional) {
                code.position = path.pc;
            } else if (waiting_count_ < std::size(waiting_)) {
                waiting_[waiting_count_++] = path;
            }
        }
        return {};
    }

    bool is_first_visit(uintptr_t jump) {
        auto key = static_cast<uint32_t>(jump);
        if (jump_count_ == std::size(jumps_) || std::count(jumps_, jumps_ + jump_count_, key)) return false;
        jumps_[jump_count_++] = key;
        return true;
    }

    AddressRange code_;
    unsigned instructions_left_ = 2000;
    Path waiting_[24];
    uint32_t jumps_[192];
    size_t waiting_count_ = 0, jump_count_ = 0;
};

// A signal can interrupt a function anywhere, and the walk then asks about the middle of an instruction.
bool follows_call(uintptr_t address) {
    for (uintptr_t length = 2; length <= 7; length++) {
        Cursor code(address - length);
        Instruction call = read_instruction(code);
        bool is_call = call.opcode == 0xE8 || (call.opcode == 0xFF && (call.reg & 7) == 2);
        if (is_call && code.ok() && code.position == address) return true;
    }
    return false;
}

}  // namespace

Rule rule_from_epilogue(AddressRange code, uintptr_t return_address) {
    return follows_call(return_address) ? Search(code).from(return_address) : Rule{};
}

}  // namespace mxt

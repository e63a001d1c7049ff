#include "shadowstack/unwind/arm/epilogue.h"

#include <algorithm>

#include "shadowstack/unwind/arm/frame.h"
#include "shadowstack/unwind/arm/instructions.h"

namespace mxt {
namespace {

// What one path through the code has done to the stack since the return address.
class Path {
public:
    // Until the epilogue starts, every place in a function has the same frame.
    bool is_in_body() const { return is_in_body_; }
    bool has_popped(unsigned number) const { return frame_.has_popped(1 << number); }
    Rule rule() const { return kind_ == RuleKind::unknown ? Rule{} : frame_.rule(kind_); }

    void pop(uint32_t mask) {
        frame_.pop(mask);
        is_in_body_ = false;
    }

    void lose_sp() { kind_ = RuleKind::unknown; }

    void add(uint8_t to, uint8_t from, uint32_t amount) {
        FromFp source = from == derived_register_ ? derived_ : as_frame_pointer(from);
        source.offset += amount;
        if (to != PoppedFrame::sp) {
            if (source.kind != RuleKind::unknown || to == derived_register_)
                derived_register_ = to, derived_ = source;
        } else if (from == PoppedFrame::sp) {
            frame_.skip(amount);
            is_in_body_ = false;
        } else {
            kind_ = frame_.has_popped() ? RuleKind::unknown : source.kind;
            frame_ = {};
            frame_.skip(source.offset);
            is_in_body_ = kind_ == RuleKind::unknown;
        }
    }

private:
    struct FromFp {
        RuleKind kind;
        uint32_t offset;
    };

    static FromFp as_frame_pointer(uint8_t number) {
        if (number == PoppedFrame::fp) return {RuleKind::from_fp, 0};
        return {number == PoppedFrame::thumb_fp ? RuleKind::from_thumb_fp : RuleKind::unknown, 0};
    }

    PoppedFrame frame_;
    RuleKind kind_ = RuleKind::from_sp;
    bool is_in_body_ = true;
    // Thumb code cannot add to a frame pointer and set the stack pointer in one instruction.
    uint8_t derived_register_ = PoppedFrame::pc;
    FromFp derived_{RuleKind::unknown, 0};
};

class Search {
public:
    Search(NextInstruction* next, uintptr_t return_address) : next_(next) { branches_.add(return_address); }

    // Data or another function follows a call that never returns, so the paths with the fewest calls go
    // first.
    Rule run() {
        for (uintptr_t start; branches_.take(start) || after_calls_.take(start);) {
            if (Rule rule = follow(start); rule.kind != RuleKind::unknown) return rule;
        }
        return {};
    }

private:
    // Gives each address once.
    class Queue {
    public:
        void add(uintptr_t address) {
            if (size_ < capacity && !std::count(addresses_, addresses_ + size_, address))
                addresses_[size_++] = address;
        }
        bool take(uintptr_t& address) { return taken_ < size_ && (address = addresses_[taken_++]); }

    private:
        static constexpr size_t capacity = 128;

        uintptr_t addresses_[capacity];
        size_t size_ = 0;
        size_t taken_ = 0;
    };

    // Goes straight on from `start`, and queues the other ways.
    Rule follow(uintptr_t start) {
        constexpr int longest_path = 1000;
        Path path;
        Cursor code(start);
        uint32_t conditional_left = 0;
        for (int length = 0; length < longest_path && code.ok(); length++) {
            Instruction instruction = next_(code);
            if (conditional_left) conditional_left--, instruction.is_conditional = true;
            switch (instruction.kind) {
                case Instruction::other:
                    break;
                case Instruction::add:
                    path.add(instruction.to, instruction.from, instruction.value);
                    break;
                case Instruction::unknown_sp:
                    path.lose_sp();
                    break;
                case Instruction::if_then:
                    conditional_left = instruction.value;
                    break;
                case Instruction::not_in_body:
                    return {};
                case Instruction::pop:
                    path.pop(instruction.value);
                    if (path.has_popped(PoppedFrame::pc)) return path.rule();
                    break;
                case Instruction::call:
                    if (instruction.is_conditional || !path.is_in_body()) break;
                    after_calls_.add(code.position);
                    return {};
                case Instruction::jump:
                case Instruction::indirect_jump:
                    if (path.has_popped(PoppedFrame::lr)) return path.rule();  // A return or a tail call.
                    bool is_direct = instruction.kind == Instruction::jump;
                    if (is_direct && path.is_in_body()) branches_.add(instruction.value);
                    if (instruction.is_conditional) break;
                    if (!is_direct || path.is_in_body()) return {};
                    code.position = instruction.value;
            }
        }
        return {};
    }

    NextInstruction* next_;
    Queue branches_;
    Queue after_calls_;
};

}  // namespace

Rule rule_from_epilogue(uintptr_t return_address) {
    NextInstruction* next = instruction_set_at(return_address);
    return next ? Search(next, return_address).run() : Rule{};
}

}  // namespace mxt

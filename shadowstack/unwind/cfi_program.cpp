#include "shadowstack/unwind/cfi_program.h"

#include "shadowstack/arch/registers.h"
#include "shadowstack/base/cursor.h"

namespace mxt {
namespace {

// A value known only as an offset from something. Offsets wrap, as those in a damaged table may.
struct Value {
    enum Base : uint8_t { unchanged, undefined, unknown, zero, sp, fp, behind_fp, caller_sp };

    Base base = unchanged;
    uint32_t offset = 0;
};

// For the two registers, the value is the address where they are saved.
struct Row {
    Value caller_sp{Value::unknown};
    Value return_address;
    Value fp;
};

Value::Base base_for(uint64_t dwarf_register) {
    return dwarf_register == dwarf_sp ? Value::sp : dwarf_register == dwarf_fp ? Value::fp : Value::unknown;
}

Value combine(uint8_t operation, Value left, Value right) {
    if (right.base != Value::zero) return {Value::unknown};
    if (operation == 0x22 && left.base != Value::behind_fp) return {left.base, left.offset + right.offset};
    if (left.base != Value::zero) return {Value::unknown};
    switch (operation) {
        case 0x1A:
            return {Value::zero, left.offset & right.offset};
        case 0x24:
            return {Value::zero, left.offset << (right.offset & 31)};
        case 0x2A:
            return {Value::zero, left.offset >= right.offset};
        default:
            return {Value::unknown};
    }
}

// Knows the operations that linkers write for PLT entries and compilers for realigned frames.
Value evaluate(Cursor& cursor, uintptr_t address) {
    constexpr uint8_t dereference = 0x06, first_literal = 0x30, first_register = 0x70;
    auto size = static_cast<uintptr_t>(cursor.unsigned_leb());
    if (size > 4096) cursor.fail();
    uintptr_t end = cursor.position + size;
    Value stack[4];
    size_t depth = 0;
    while (cursor.ok() && cursor.position < end) {
        auto operation = cursor.next<uint8_t>();
        auto literal = static_cast<uint8_t>(operation - first_literal);
        auto number = static_cast<uint8_t>(operation - first_register);
        if (literal < 32 && depth < 4) {
            stack[depth++] = {Value::zero, literal};
        } else if (number < 32 && depth < 4) {
            auto offset = static_cast<uint32_t>(cursor.signed_leb());
            stack[depth++] = number == dwarf_pc ? Value{Value::zero, static_cast<uint32_t>(address) + offset}
                                                : Value{base_for(number), offset};
        } else if (operation == dereference && depth) {
            stack[depth - 1].base = stack[depth - 1].base == Value::fp ? Value::behind_fp : Value::unknown;
        } else if (depth >= 2) {
            depth--;
            stack[depth - 1] = combine(operation, stack[depth - 1], stack[depth]);
            if (stack[depth - 1].base == Value::unknown) depth = 0;
        } else {
            depth = 0;
        }
        if (!depth) break;
    }
    cursor.position = end;
    return depth == 1 ? stack[0] : Value{Value::unknown};
}

class Machine {
public:
    Machine(const CfiProgram& program, uintptr_t address)
        : program_(program), address_(address), location_(program.function_start) {}

    bool run(CfiProgram::Instructions instructions) {
        initial_ = row_;
        cursor_.position = instructions.start;
        while (cursor_.ok() && cursor_.position < instructions.end && location_ <= address_) execute();
        return cursor_.ok();
    }

    const Row& row() const { return row_; }

private:
    uint32_t unsigned_operand() { return static_cast<uint32_t>(cursor_.unsigned_leb()); }
    uint32_t signed_operand() { return static_cast<uint32_t>(cursor_.signed_leb()); }
    uint32_t scaled(uint32_t operand) const { return operand * static_cast<uint32_t>(program_.data_factor); }
    void advance(uint32_t steps) { location_ += steps * program_.code_factor; }

    Value& column(Row& row, uint32_t number) {
        return number == program_.return_register ? row.return_address
               : number == dwarf_fp               ? row.fp
                                                  : ignored_;
    }
    void restore(uint32_t number) { column(row_, number) = column(initial_, number); }

    void execute() {
        auto code = cursor_.next<uint8_t>();
        uint32_t embedded = code & 0x3F;
        switch (code >> 6) {
            case 1:
                return advance(embedded);
            case 2:
                column(row_, embedded) = {Value::caller_sp, scaled(unsigned_operand())};
                return;
            case 3:
                return restore(embedded);
        }
        Value& frame = row_.caller_sp;
        switch (code) {
            case 0x00:  // nop
            case 0x2D:
                return;  // negate_ra_state: return addresses lose their signature in any case.
            case 0x02:
                return advance(cursor_.next<uint8_t>());
            case 0x03:
                return advance(cursor_.next<uint16_t>());
            case 0x04:
                return advance(cursor_.next<uint32_t>());
            case 0x06:
                return restore(unsigned_operand());
            case 0x0A:  // remember_state
                if (remembered_count_ == most_remembered) return cursor_.fail();
                remembered_[remembered_count_++] = row_;
                return;
            case 0x0B:  // restore_state
                if (!remembered_count_) return cursor_.fail();
                row_ = remembered_[--remembered_count_];
                return;
            case 0x0C:
                frame = {base_for(unsigned_operand()), unsigned_operand()};
                return;
            case 0x0D:
                frame.base = base_for(unsigned_operand());
                return;
            case 0x0E:
                frame.offset = unsigned_operand();
                return;
            case 0x0F:
                frame = evaluate(cursor_, address_);
                return;
            case 0x12:
                frame = {base_for(unsigned_operand()), scaled(signed_operand())};
                return;
            case 0x13:
                frame.offset = scaled(signed_operand());
                return;
            case 0x2E:
                unsigned_operand();
                return;  // GNU_args_size
        }
        Value& saved = column(row_, unsigned_operand());
        saved = saved_place(code);
    }

    Value saved_place(uint8_t code) {
        switch (code) {
            case 0x05:
                return {Value::caller_sp, scaled(unsigned_operand())};
            case 0x07:
                return {Value::undefined};
            case 0x08:
                return {Value::unchanged};
            case 0x10:
                return evaluate(cursor_, address_);
            case 0x11:
                return {Value::caller_sp, scaled(signed_operand())};
            case 0x09:  // In another register, or computed and not stored.
            case 0x14:
            case 0x15:
                unsigned_operand();
                break;
            case 0x16:
                evaluate(cursor_, address_);
                break;
            default:
                cursor_.fail();
        }
        return {Value::unknown};
    }

    static constexpr size_t most_remembered = 8;

    const CfiProgram& program_;
    uintptr_t address_;
    uint64_t location_;
    Cursor cursor_{0, program_.readable};
    Row row_;
    Row initial_;
    Row remembered_[most_remembered];
    size_t remembered_count_ = 0;
    Value ignored_;
};

Rule reduce(const Row& row) {
    if (row.return_address.base == Value::undefined) return {RuleKind::outermost};
    if (row.return_address.base != Value::caller_sp) return {};
    Rule rule{RuleKind::from_sp, static_cast<int32_t>(row.caller_sp.offset),
              static_cast<int32_t>(row.return_address.offset), static_cast<int32_t>(row.fp.offset),
              row.fp.base != Value::unchanged && row.fp.base != Value::undefined};
    switch (row.caller_sp.base) {
        case Value::sp:
            break;
        case Value::fp:
            rule.kind = RuleKind::from_fp;
            break;
        case Value::behind_fp:
            rule.kind = RuleKind::behind_fp;
            break;
        default:
            return {};
    }
    Value::Base fp_base = rule.kind == RuleKind::behind_fp ? Value::fp : Value::caller_sp;
    return !rule.restores_fp || row.fp.base == fp_base ? rule : Rule{};
}

}  // namespace

Rule run_cfi_program(const CfiProgram& program, uintptr_t address) {
    Machine machine(program, address);
    return machine.run(program.common) && machine.run(program.own) ? reduce(machine.row()) : Rule{};
}

}  // namespace mxt

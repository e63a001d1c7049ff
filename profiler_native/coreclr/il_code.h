// Reads a method's IL. Method headers and opcodes are those of ECMA-335, II.25.4 and III.1.2.
#pragma once

#include "profiler_native/coreclr/com.h"

namespace mxt {

// Some instructions of a method.
struct IlSpan {
    uint32_t offset;  // Of the first, plus one; 0 if there is none.
    uint32_t length;  // From the first to the last.
};

// A method as its module defines it, without generic arguments.
struct MethodToken {
    static MethodToken of(RuntimeId function);  // Zeros if it has none.

    bool operator==(const MethodToken& other) const { return module == other.module && token == other.token; }

    RuntimeId module;
    Token token;
};

// An instruction that calls, allocates or throws.
struct IlCall {
    enum Opcode : uint8_t {
        call = 0x28,
        calli,
        callvirt = 0x6F,
        newobj = 0x73,
        throw_ = 0x7A,
        box = 0x8C,
        newarr
    };

    bool is_in_tail_position() const { return is_last && (opcode == call || opcode == callvirt); }

    uint32_t offset;
    uint8_t opcode;
    Token token;
    bool is_last;  // The method returns straight after it.
};

class IlCode {
public:
    // Empty if the method has no IL that can be read.
    explicit IlCode(MethodToken method);
    explicit IlCode(RuntimeId function) : IlCode(MethodToken::of(function)) {}

    uint32_t size() const { return size_; }

    template <class Visit>
    void for_each_call(uint32_t start, uint32_t end, Visit visit) const {
        for (IlCall call; find_call(start, end, call);) visit(call);
    }

    // From the first to the last instruction in [start, end) that can have made a call.
    IlSpan calls_between(uint32_t start, uint32_t end) const;

    // Whether there is a loop that calls or allocates.
    bool calls_in_a_loop() const;

    // In a state machine's MoveNext: the await at which it suspends with this state.
    IlSpan await_with_state(uint32_t state) const;

private:
    bool find_call(uint32_t& position, uint32_t end, IlCall& found) const;
    uint32_t word_at(uint32_t offset) const;
    uint64_t instruction_size(uint32_t at) const;

    const uint8_t* bytes_ = nullptr;
    uint32_t size_ = 0;
};

}  // namespace mxt

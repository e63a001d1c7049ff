// Reads a method's IL. Method headers and opcodes are those of ECMA-335, II.25.4 and III.1.2.
#pragma once

#include "profiler_native/coreclr/com.h"

namespace mxt {

// Some instructions of a method.
struct IlSpan {
    uint32_t offset;  // Of the first, plus one; 0 if there is none.
    uint32_t length;  // From the first to the last.
};

class IlCode {
public:
    // Empty if the method has no IL that can be read.
    explicit IlCode(RuntimeId function);
    IlCode(RuntimeId module, Token method);

    // From the first to the last instruction in [start, end) that can have made a call.
    IlSpan calls_between(uint32_t start, uint32_t end) const;

    // Whether there is a loop that calls or allocates.
    bool calls_in_a_loop() const;

    // In a state machine's MoveNext: the await at which it suspends with this state.
    IlSpan await_with_state(uint32_t state) const;

private:
    uint32_t word_at(uint32_t offset) const;
    uint64_t instruction_size(uint32_t at) const;

    const uint8_t* bytes_ = nullptr;
    uint32_t size_ = 0;
};

}  // namespace mxt

#include "profiler_native/coreclr/il_code.h"

#include <algorithm>
#include <cstring>
#include <utility>

namespace mxt {
namespace {

constexpr uint8_t ret = 0x2A;

bool calls_or_allocates(uint8_t opcode) {
    return opcode == IlCall::call || opcode == IlCall::calli || opcode == IlCall::callvirt ||
           opcode == IlCall::newobj || opcode == IlCall::throw_ || opcode == IlCall::box ||
           opcode == IlCall::newarr;
}

bool jumps(uint8_t opcode) {
    enum { switch_ = 0x45, endfinally = 0xDC, leave_short = 0xDE };
    return (opcode >= ret && opcode <= switch_) || opcode == IlCall::throw_ ||
           (opcode >= endfinally && opcode <= leave_short);
}

}  // namespace

MethodToken MethodToken::of(RuntimeId function) {
    RuntimeId type;
    MethodToken method;
    bool is_known =
        runtime->function_info(function, &type, &method.module, &method.token, 0, nullptr, nullptr) >= 0;
    return is_known ? method : MethodToken{};
}

IlCode::IlCode(MethodToken method) {
    uintptr_t base;
    uint32_t flags, size;
    const uint8_t* header;
    // For an emitted method the runtime can take stray memory for the body, and crash while measuring it.
    if (!method.token || runtime->module_info(method.module, &base, 0, nullptr, &flags) < 0 ||
        (flags & dynamic_module) || runtime->il_body(method.module, method.token, &header, &size) < 0 ||
        !size) {
        return;
    }
    bool is_tiny = (header[0] & 3) == 2;
    bytes_ = header;
    size_ = is_tiny ? uint32_t{header[0]} >> 2 : word_at(4);
    bytes_ += is_tiny ? 1 : (header[1] >> 4) * 4;
}

uint32_t IlCode::word_at(uint32_t offset) const {
    uint32_t word;
    memcpy(&word, bytes_ + offset, sizeof word);
    return word;
}

// clang-format off
uint64_t IlCode::instruction_size(uint32_t at) const {
    uint32_t left = size_ - at;
    switch (bytes_[at] == 0xFE && left > 1 ? 0xFE00 | bytes_[at + 1] : bytes_[at]) {
        case 0x0E ... 0x13: case 0x1F: case 0x2B ... 0x37: case 0xDE:
            return 2;
        case 0x20: case 0x22: case 0x27 ... 0x29: case 0x38 ... 0x44: case 0x6F ... 0x75: case 0x79:
        case 0x7B ... 0x81: case 0x8C: case 0x8D: case 0x8F: case 0xA3 ... 0xA5: case 0xC2: case 0xC6:
        case 0xD0: case 0xDD:
            return 5;
        case 0x21: case 0x23:
            return 9;
        case 0x45:  // switch
            return left < 5 ? left : 5 + uint64_t{4} * word_at(at + 1);
        case 0xFE12: case 0xFE19:
            return 3;
        case 0xFE09 ... 0xFE0E:
            return 4;
        case 0xFE06: case 0xFE07: case 0xFE15: case 0xFE16: case 0xFE1C:
            return 6;
        default:
            return bytes_[at] == 0xFE ? 2 : 1;
    }
}
// clang-format on

bool IlCode::find_call(uint32_t& position, uint32_t end, IlCall& found) const {
    while (position < std::min(end, size_)) {
        uint32_t offset = position;
        uint64_t next = offset + instruction_size(offset);
        if (next > size_) break;
        position = static_cast<uint32_t>(next);
        uint8_t opcode = bytes_[offset];
        if (!calls_or_allocates(opcode)) continue;
        found = {offset, opcode, opcode == IlCall::throw_ ? 0 : word_at(offset + 1),
                 position < size_ && bytes_[position] == ret};
        return true;
    }
    return false;
}

IlSpan IlCode::calls_between(uint32_t start, uint32_t end) const {
    IlSpan span{};
    for (uint64_t at = start; at < std::min(end, size_);) {
        auto offset = static_cast<uint32_t>(at);
        if (calls_or_allocates(bytes_[offset])) {
            if (!span.offset) span.offset = offset + 1;
            span.length = offset + 1 - span.offset;
        }
        // Unmapped code beyond a branch is more often dead than merged.
        if (span.offset && jumps(bytes_[offset])) break;
        at += instruction_size(offset);
    }
    return span;
}

// MoveNext starts by loading the state. An await calls GetAwaiter and IsCompleted, and then stores a constant
// there. Only the first of those calls has the await's line.
IlSpan IlCode::await_with_state(uint32_t state) const {
    enum {
        load_minus_1 = 0x15,
        load_0,
        load_8 = 0x1E,
        load_byte,
        load_word,
        load_field = 0x7B,
        store_field = 0x7D
    };
    Token state_field = 0;
    uint32_t constant = ~0u, last_call = 0, call_before = 0;
    for (uint64_t at = 0, next; at < size_; at = next) {
        auto offset = static_cast<uint32_t>(at);
        if ((next = at + instruction_size(offset)) > size_) break;
        uint8_t opcode = bytes_[offset];
        if (calls_or_allocates(opcode)) call_before = std::exchange(last_call, offset + 1);
        if (opcode >= load_minus_1 && opcode <= load_8) constant = static_cast<uint32_t>(opcode - load_0);
        if (opcode == load_byte) constant = static_cast<uint32_t>(static_cast<int8_t>(bytes_[offset + 1]));
        if (opcode == load_word) constant = word_at(offset + 1);
        if (opcode == load_field && !state_field) state_field = word_at(offset + 1);
        if (opcode == store_field && word_at(offset + 1) == state_field && constant == state)
            return {call_before, 0};
    }
    return {};
}

bool IlCode::calls_in_a_loop() const {
    enum { first_short_branch = 0x2B, first_long_branch = 0x38, last_long_branch = 0x44 };
    int64_t last_call = -1;
    for (uint64_t at = 0, next; at < size_; at = next) {
        auto offset = static_cast<uint32_t>(at);
        uint8_t opcode = bytes_[offset];
        next = at + instruction_size(offset);
        if (calls_or_allocates(opcode)) last_call = offset;
        if (opcode < first_short_branch || opcode > last_long_branch || next > size_) continue;
        int32_t distance = opcode < first_long_branch ? static_cast<int8_t>(bytes_[offset + 1])
                                                      : static_cast<int32_t>(word_at(offset + 1));
        if (static_cast<int64_t>(next) + distance <= last_call) return true;
    }
    return false;
}

}  // namespace mxt

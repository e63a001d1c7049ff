#include "profiler_native/coreclr/il_offsets.h"

#include <algorithm>
#include <cstring>

#include "profiler_native/coreclr/assemblies.h"
#include "shadowstack/base/vector.h"

namespace mxt {
namespace {

// The runtime marks prologues, epilogues and unmapped code with offsets from here up.
constexpr uint32_t first_special_offset = 0xFFFFFFFD;

// A method has one body per tier. Returns the start of the one that holds `address`, or 0.
uintptr_t body_at(RuntimeId function, RuntimeId version, uintptr_t address) {
    constexpr uint32_t most_bodies = 32;
    uintptr_t starts[most_bodies];
    uint32_t count = 0;
    if (runtime->code_starts(function, version, most_bodies, &count, starts) < 0) return 0;
    uintptr_t nearest = 0;
    for (uint32_t index = 0; index < std::min(count, most_bodies); index++) {
        if (starts[index] <= address && starts[index] > nearest) nearest = starts[index];
    }
    CodeRange ranges[2];
    bool is_known = nearest && runtime->code_ranges(nearest, 2, &count, ranges) >= 0 && count;
    return is_known && address - ranges[0].start < ranges[0].size ? nearest : 0;
}

struct IlCode {
    const uint8_t* bytes = nullptr;
    uint32_t size = 0;

    uint32_t word_at(uint32_t offset) const {
        uint32_t word;
        memcpy(&word, bytes + offset, sizeof word);
        return word;
    }
};

// Method headers and opcodes are those of ECMA-335, II.25.4 and III.1.2.
IlCode code_of(RuntimeId function) {
    RuntimeId type, module;
    Token token;
    IlCode body;
    if (runtime->function_info(function, &type, &module, &token, 0, nullptr, nullptr) < 0) return {};
    // For an emitted method the runtime can take stray memory for the body, and crash while measuring it.
    AssemblyId assembly = assembly_of(module);
    if (assembly == AssemblyId{} || assemblies[assembly].is_emitted ||
        runtime->il_body(module, token, &body.bytes, &body.size) < 0 || !body.size) {
        return {};
    }
    if ((body.bytes[0] & 3) == 2) return {body.bytes + 1, uint32_t{body.bytes[0]} >> 2};
    return {body.bytes + (body.bytes[1] >> 4) * 4, body.word_at(4)};
}

// clang-format off
uint64_t instruction_size(IlCode code, uint32_t at) {
    uint32_t left = code.size - at;
    switch (code.bytes[at] == 0xFE && left > 1 ? 0xFE00 | code.bytes[at + 1] : code.bytes[at]) {
        case 0x0E ... 0x13: case 0x1F: case 0x2B ... 0x37: case 0xDE:
            return 2;
        case 0x20: case 0x22: case 0x27 ... 0x29: case 0x38 ... 0x44: case 0x6F ... 0x75: case 0x79:
        case 0x7B ... 0x81: case 0x8C: case 0x8D: case 0x8F: case 0xA3 ... 0xA5: case 0xC2: case 0xC6:
        case 0xD0: case 0xDD:
            return 5;
        case 0x21: case 0x23:
            return 9;
        case 0x45:  // switch
            return left < 5 ? left : 5 + uint64_t{4} * code.word_at(at + 1);
        case 0xFE12: case 0xFE19:
            return 3;
        case 0xFE09 ... 0xFE0E:
            return 4;
        case 0xFE06: case 0xFE07: case 0xFE15: case 0xFE16: case 0xFE1C:
            return 6;
        default:
            return code.bytes[at] == 0xFE ? 2 : 1;
    }
}
// clang-format on

bool calls_or_allocates(uint8_t opcode) {
    enum { call = 0x28, calli, callvirt = 0x6F, newobj = 0x73, throw_ = 0x7A, box = 0x8C, newarr };
    return opcode == call || opcode == calli || opcode == callvirt || opcode == newobj || opcode == throw_ ||
           opcode == box || opcode == newarr;
}

bool jumps(uint8_t opcode) {
    enum { ret = 0x2A, switch_ = 0x45, throw_ = 0x7A, endfinally = 0xDC, leave_short = 0xDE };
    return (opcode >= ret && opcode <= switch_) || opcode == throw_ ||
           (opcode >= endfinally && opcode <= leave_short);
}

// From the first to the last instruction in [start, end) that can have made a call.
IlSpan calls_between(IlCode code, uint32_t start, uint32_t end) {
    IlSpan span{};
    for (uint64_t at = start; at < std::min(end, code.size);) {
        auto offset = static_cast<uint32_t>(at);
        if (calls_or_allocates(code.bytes[offset])) {
            if (!span.offset) span.offset = offset + 1;
            span.length = offset + 1 - span.offset;
        }
        // Unmapped code beyond a branch is more often dead than merged.
        if (span.offset && jumps(code.bytes[offset])) break;
        at += instruction_size(code, offset);
    }
    return span;
}

}  // namespace

IlSpan il_span_at(RuntimeId function, RuntimeId version, uintptr_t return_address) {
    static Vector<IlRange> ranges;
    uintptr_t start = body_at(function, version, return_address - 1);
    uint32_t count = 0;
    if (!start || runtime->il_ranges(start, 0, &count, nullptr) < 0 || !count || !ranges.resize(count) ||
        runtime->il_ranges(start, count, &count, ranges.begin()) < 0) {
        return {};
    }
    uintptr_t offset = return_address - 1 - start;
    const IlRange* best = nullptr;
    for (const IlRange& range : ranges) {
        bool is_candidate = range.il_offset < first_special_offset && range.native_start <= offset;
        if (is_candidate && (!best || range.native_start >= best->native_start)) best = &range;
    }
    // Optimised code leaves statements out of the map, so an entry covers all the IL up to the next one.
    uint32_t end = first_special_offset;
    for (const IlRange& range : ranges) {
        if (!best || range.il_offset > best->il_offset) end = std::min(end, range.il_offset);
    }
    IlSpan span = calls_between(code_of(function), best ? best->il_offset : 0, end);
    return span.offset || !best ? span : IlSpan{best->il_offset + 1, 0};
}

}  // namespace mxt

#include "profiler_native/coreclr/il_offsets.h"

#include <algorithm>

#include "shadowstack/base/vector.h"

namespace mxt {
namespace {

// The runtime marks prologues, epilogues and unmapped code with offsets from here up.
constexpr uint32_t first_special_offset = 0xFFFFFFFD;

}  // namespace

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

IlSpan il_span_at(RuntimeId function, uintptr_t start, uintptr_t return_address) {
    static Vector<IlRange> ranges;
    uint32_t count = 0;
    if (runtime->il_ranges(start, 0, &count, nullptr) < 0 || !count || !ranges.resize(count) ||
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
    IlSpan span = IlCode(function).calls_between(best ? best->il_offset : 0, end);
    return span.offset || !best ? span : IlSpan{best->il_offset + 1, 0};
}

}  // namespace mxt

// What allocations are counted by: stack, heap, type or calling module, size class and context.
#pragma once

#include "profiler_native/counters/strings.h"
#include "shadowstack/call_tree.h"

namespace mxt {

enum class Heap : uint8_t { managed, native, mapped };

enum class ContextId : uint32_t {};
enum class CounterId : uint32_t {};

struct Context {
    StringId thread;
    StringId label;
    uint32_t epoch;
    uint32_t sample_interval;
};

struct CounterKey {
    NodeId node;
    uint32_t detail;  // A TypeId on the managed heap, otherwise a NativeModuleId.
    ContextId context;
    Heap heap;
    uint8_t size_class;
};

struct Counter {
    CounterKey key;
    std::atomic<uint8_t> site_probes;  // How often the allocating line has been looked for.
};

extern InternTable<ContextId, Context, 8> contexts;
extern Interner<CounterId, Counter> counters;

// 0 when memory is refused.
ContextId context_of(const Context& context);

// When memory is refused, the heap's overflow counter.
CounterId counter_of(const CounterKey& key);

// Makes the overflow counters for the epoch and sample interval of `context`. They are what keeps the
// totals right at the memory cap.
void prepare_overflow_counter(Heap heap, const Context& context);

MXT_INLINE uint8_t size_class_of(uint64_t size) {
    return static_cast<uint8_t>(63 - __builtin_clzll((2 * size - (size != 0)) | 1));
}

// A CallSite's `allocated`.
inline uint32_t pack_allocated(Heap heap, uint32_t detail) {
    return detail << 2 | static_cast<uint32_t>(heap);
}

}  // namespace mxt

// What allocations are counted by: stack, heap, type or calling module, size class and context.
#pragma once

#include "shadowstack/base/strings.h"
#include "shadowstack/tree/call_tree.h"

namespace mxt {

enum class Heap : uint8_t { managed, native, mapped };

// Where an object was allocated, by the runtime's numbers for generations. The last is for the mapped heap.
enum class Area : uint8_t { small_objects, loh = 3, poh, frozen, thread_stack };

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
    Area area = Area::small_objects;
};

struct Counter {
    CounterKey key;
};

extern InternTable<ContextId, Context, 8> contexts;
extern Interner<CounterId, Counter> counters;

// 0 when memory is refused.
ContextId context_of(const Context& context);

// Each node has a trie of its own, so the hash and the test leave the node out.
extern Slab<TrieRoot> counters_by_node;

MXT_INLINE uint64_t hash_of(const CounterKey& key) {
    return mix(static_cast<uint64_t>(key.detail) << 8 | key.size_class, static_cast<uint32_t>(key.context));
}

MXT_INLINE auto has_key(const CounterKey& key) {
    return [&key](const Counter& known) {
        return known.key.detail == key.detail && known.key.size_class == key.size_class &&
               known.key.context == key.context && known.key.heap == key.heap && known.key.area == key.area;
    };
}

// The slow part of counter_of.
CounterId intern_counter(const CounterKey& key);

// When memory is refused, the heap's overflow counter.
MXT_INLINE CounterId counter_of(const CounterKey& key) {
    const TrieRoot* root = counters_by_node.ensure(static_cast<uint32_t>(key.node));
    CounterId known = root ? counters.find(*root, hash_of(key), has_key(key)) : CounterId{};
    return MXT_LIKELY(known != CounterId{}) ? known : intern_counter(key);
}

// The same counter for objects in another area.
CounterId counter_in(Area area, CounterId counter);

// Makes the overflow counters for the epoch and sample interval of `context`. They are what keeps the
// totals right at the memory cap.
void prepare_overflow_counter(Heap heap, const Context& context);

MXT_INLINE uint8_t size_class_of(uint64_t size) {
    return static_cast<uint8_t>(63 - __builtin_clzll((2 * size - (size != 0)) | 1));
}

}  // namespace mxt

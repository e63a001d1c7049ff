#include "profiler_native/model/counters.h"

#include "profiler_native/model/losses.h"

namespace mxt {

InternTable<ContextId, Context, 8> contexts;
Interner<CounterId, Counter> counters;
Slab<TrieRoot> counters_by_node;

namespace {

std::atomic<CounterId> overflow_counters[3];

CounterId intern(const CounterKey& key) {
    TrieRoot* root = counters_by_node.ensure(static_cast<uint32_t>(key.node));
    if (!root) return {};
    return counters.intern(*root, hash_of(key), has_key(key), [&](Counter& fresh) { fresh.key = key; });
}

}  // namespace

ContextId context_of(const Context& context) {
    uint64_t names = static_cast<uint64_t>(context.thread) << 32 | static_cast<uint32_t>(context.label);
    return contexts.intern(
        mix(names, context.epoch),
        [&](const Context& known) { return !memcmp(&known, &context, sizeof known); },
        [&](Context& fresh) { fresh = context; });
}

CounterId intern_counter(const CounterKey& key) {
    CounterId counter = key.node == overflow_node() || key.context == ContextId{} ? CounterId{} : intern(key);
    if (counter != CounterId{}) return counter;
    count_loss(Loss::stacks_past_memory_cap);
    return overflow_counters[static_cast<int>(key.heap)].load(acquire);
}

CounterId counter_in(Area area, CounterId counter) {
    if (area == Area::small_objects || counter == CounterId{}) return counter;
    CounterKey key = counters[counter].key;
    key.area = area;
    return key.node == overflow_node() ? counter : counter_of(key);
}

void prepare_overflow_counter(Heap heap, const Context& context) {
    ContextId id = context_of(context);
    CounterId counter = id == ContextId{} ? CounterId{} : intern({overflow_node(), 0, id, heap, 0});
    if (counter != CounterId{}) overflow_counters[static_cast<int>(heap)].store(counter, release);
}

}  // namespace mxt

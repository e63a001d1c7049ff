#include "profiler_native/coreclr/alignment_fillers.h"

#include "profiler_native/coreclr/names.h"
#include "profiler_native/coreclr/runtime.h"

namespace mxt {
namespace {

bool is_aligned_class(RuntimeId type) {
    RuntimeId element = 0;
    uint32_t rank;
    if (runtime->array_class(type, &element, &rank) != ok)
        return needs_alignment(type, runtime_major_version());
    bool has_wide_elements = load<MethodTable>(type).element_size() > sizeof(void*);
    return has_wide_elements && element && needs_alignment(element, runtime_major_version());
}

// It is retired from the start, because nothing asks the runtime about a retired type.
TypeId filler_type() {
    return types.intern(
        mix(filler_class), [](const Type& known) { return known.type == filler_class; },
        [](Type& fresh) { fresh.retired.store(true, relaxed); });
}

}  // namespace

uintptr_t find_filler(RuntimeId object, RuntimeId type, uintptr_t size) {
    return is_aligned_class(type) ? filler_beside(object, size) : 0;
}

CounterId filler_counter(CounterId counter) {
    if (counter == CounterId{} || counters[counter].key.node == overflow_node()) return counter;
    CounterKey key = counters[counter].key;
    key.detail = static_cast<uint32_t>(filler_type());
    key.size_class = size_class_of(alignment_filler_size);
    return counter_of(key);
}

}  // namespace mxt

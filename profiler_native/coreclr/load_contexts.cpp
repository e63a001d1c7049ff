#include "profiler_native/coreclr/load_contexts.h"

#include <algorithm>
#include <iterator>

#include "profiler_native/coreclr/assemblies.h"
#include "profiler_native/model/thread_flags.h"
#include "shadowstack/base/peek.h"
#include "shadowstack/base/vector.h"
#include "shadowstack/clr_internals/handle_table.h"
#include "shadowstack/clr_internals/load_context_names.h"

namespace mxt {
namespace {

constexpr uint64_t time_per_counting_time = 1000;

Token context_class, allocator_class, state_field;
std::atomic<int64_t> context_count{0}, unloading_count{0};
std::atomic<uint64_t> next_count_at{0};

// Objects, each of which can have several handles.
class ObjectSet {
public:
    void add(RuntimeId object) { objects_.push(object); }

    int64_t count() {
        // Without a comparison, libc++ would call its compiled sort, which the recorder does not link.
        std::sort(objects_.begin(), objects_.end(), [](auto left, auto right) { return left < right; });
        return std::unique(objects_.begin(), objects_.end()) - objects_.begin();
    }

private:
    OwnedVector<RuntimeId> objects_;
};

class ContextCensus {
public:
    void add_targets(const HandleSegment& segment);

    ObjectSet contexts, asked_to_unload, allocators, kept_allocators;

private:
    struct Class {
        RuntimeId type;
        bool is_context;
        bool is_allocator;
        uint32_t state_offset;
    };

    static Class describe(RuntimeId type);
    void add(RuntimeId object, bool is_strong);

    static constexpr unsigned class_bits = 7;
    Class recent_classes_[1 << class_bits] = {};
};

uint32_t offset_of_state(RuntimeId context_type) {
    FieldOffset fields[32];
    uint32_t count = 0;
    if (runtime->class_layout(context_type, fields, std::size(fields), &count) < 0) return 0;
    FieldOffset* end = fields + std::min<size_t>(count, std::size(fields));
    FieldOffset* field = std::find_if(fields, end, [](FieldOffset& one) { return one.token == state_field; });
    return field != end ? field->offset : 0;
}

ContextCensus::Class ContextCensus::describe(RuntimeId type) {
    Class found{type, false, false, 0};
    RuntimeId module;
    Token token;
    while (type && runtime->class_info(type, &module, &token, 0, nullptr, nullptr) >= 0) {
        if (module == core_library_module()) {
            found.is_allocator |= token == allocator_class;
            found.is_context |= token == context_class;
            if (token == context_class) found.state_offset = offset_of_state(type);
        }
        if (runtime->base_class(type, &module, &type) < 0) break;
    }
    return found;
}

void ContextCensus::add(RuntimeId object, bool is_strong) {
    // A sampled large object has its handle before it has its type.
    RuntimeId type = *reinterpret_cast<const RuntimeId*>(object);
    Class& known = recent_classes_[mix(type) >> (64 - class_bits)];
    if (known.type != type) known = describe(type);
    if (known.is_allocator) (is_strong ? kept_allocators : allocators).add(object);
    if (!known.is_context) return;
    contexts.add(object);
    if (known.state_offset && *reinterpret_cast<const int32_t*>(object + known.state_offset) ==
                                  load_context_names::unloading_state) {
        asked_to_unload.add(object);
    }
}

void ContextCensus::add_targets(const HandleSegment& segment) {
    for (size_t block = 0; block < HandleSegment::blocks; block++) {
        bool is_strong = segment.types[block] == HandleType::strong;
        if (!segment.used[block] || !(is_strong || segment.types[block] == HandleType::long_weak)) continue;
        RuntimeId targets[HandleSegment::block_handles];
        if (!peek(segment.block_address(block), targets)) continue;
        for (size_t slot = 0; slot < std::size(targets); slot++) {
            if (targets[slot] && segment.used[block] >> slot & 1) add(targets[slot], is_strong);
        }
    }
}

}  // namespace

void find_load_context_classes(Metadata& core_library) {
    if (core_library.find_type(load_context_names::allocator_class, &allocator_class) != ok)
        allocator_class = 0;
    if (core_library.find_type(load_context_names::context_class, &context_class) != ok) context_class = 0;
    if (!context_class) return;
    core_library.for_each_field(context_class, [&](Token field) {
        Metadata::Name name;
        if (core_library.field(field, name) >= 0 &&
            strcmp(Text().add_utf16(name).c_str(), load_context_names::state_field) == 0) {
            state_field = field;
        }
    });
}

void count_load_contexts(bool is_needed_now) {
    uint64_t start = clock_microseconds();
    if (!core_library_module() || (!is_needed_now && start < next_count_at.load(relaxed))) return;
    Untracked untracked;
    KeepErrno keep;
    ContextCensus census;
    if (!for_each_handle_segment([&](const HandleSegment& segment) { census.add_targets(segment); })) return;
    // Collectible emitted assemblies have such an allocator too, but no context that was asked to unload.
    int64_t referenced = census.allocators.count() - census.kept_allocators.count();
    int64_t asked = census.asked_to_unload.count(), unloading = std::clamp<int64_t>(referenced, 0, asked);
    unloading_count.store(unloading, relaxed);
    // The others that were asked only wait for the finalizer thread.
    context_count.store(census.contexts.count() - asked + unloading, relaxed);
    next_count_at.store(start + (clock_microseconds() - start) * time_per_counting_time, relaxed);
}

void report_load_contexts(Changes& changes) {
    changes.gauge("load_contexts", context_count.load(relaxed));
    changes.gauge("load_contexts.unloading", unloading_count.load(relaxed));
}

}  // namespace mxt

#include "profiler_native/coreclr/gc_handles.h"

#include <algorithm>

#include "profiler_native/coreclr/current_stack.h"
#include "profiler_native/coreclr/names.h"
#include "profiler_native/coreclr/runtime.h"
#include "profiler_native/model/thread_flags.h"
#include "shadowstack/clr_internals/handle_table.h"
#include "shadowstack/clr_internals/runtime_library.h"

namespace mxt {
namespace {

constexpr struct {
    const char* gauge;
    Measure measure;
} kinds[handle_kinds] = {{"handles.weak", Measure::weak_handles},
                         {"handles.strong", Measure::strong_handles},
                         {"handles.pinned", Measure::pinned_handles},
                         {"handles.dependent", Measure::dependent_handles}};

HandleSamples all_samples;

HandleKind kind_of(HandleType type) {
    switch (type) {
        case HandleType::weak:
        case HandleType::long_weak:
        case HandleType::weak_interior:
            return HandleKind::weak;
        case HandleType::pinned:
        case HandleType::async_pinned:
            return HandleKind::pinned;
        case HandleType::dependent:
            return HandleKind::dependent;
        default:
            return HandleKind::strong;
    }
}

// The counter has the type of the handle's first target.
MXT_NOINLINE void add_sample(HandleSample sample, RuntimeId object) {
    KeepErrno keep;
    if (this_thread.untracked || (sample.creator = counter_of_current_stack()) == CounterId{}) return;
    ReentryGuard guard;
    if (object) {
        CounterKey key = counters[sample.creator].key;
        key.detail = static_cast<uint32_t>(type_of(*reinterpret_cast<const RuntimeId*>(object)));
        sample.creator = counter_of(key);
    }
    all_samples.add(sample);
}

void on_new_handle(uintptr_t handle, HandleType type, RuntimeId object) {
    HandleKind kind = kind_of(type);
    if (uint32_t weight = all_samples.draw(handle, kind))
        add_sample({handle, {}, weight, 0, kind, false}, object);
}

}  // namespace

void GcHandles::start() {
    all_samples.clear();
    find_handle_table();
    is_sampling_ = is_tested_runtime(runtime_major_version()) && watch_new_handles(on_new_handle);
}

void GcHandles::stop() { watch_new_handles(nullptr); }

// The samples are copied first, so each of them that the table then shows as free has been freed.
void GcHandles::report(Changes& changes) {
    if (!has_handle_table()) return;
    if (is_sampling_) all_samples.take_stock(samples_);
    int64_t counts[handle_kinds] = {-own_weak_handles.load(relaxed)};
    bool is_whole = for_each_handle_segment([&](const HandleSegment& segment) {
        for (size_t block = 0; block < HandleSegment::blocks; block++)
            counts[static_cast<size_t>(kind_of(segment.types[block]))] +=
                __builtin_popcountll(segment.used[block]);
        auto* sample = std::partition_point(samples_.begin(), samples_.end(),
                                            [&](auto& one) { return one.handle < segment.start; });
        for (; sample != samples_.end() && sample->handle - segment.start < HandleSegment::size; sample++)
            sample->is_in_use = segment.is_in_use(segment.slot_of(sample->handle));
    });
    for (const HandleSample& sample : samples_) {
        if (sample.is_in_use || !is_whole) {
            creators_.add(kinds[static_cast<size_t>(sample.kind)].measure, sample.creator, sample.weight);
        } else {
            all_samples.remove(sample.handle, sample.serial);
        }
    }
    creators_.report(changes);
    for (size_t kind = 0; kind < handle_kinds; kind++) {
        if (is_whole) counts_[kind] = std::max<int64_t>(counts[kind], 0);
        changes.gauge(kinds[kind].gauge, counts_[kind]);
    }
}

}  // namespace mxt

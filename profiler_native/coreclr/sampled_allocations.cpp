#include "profiler_native/coreclr/sampled_allocations.h"

#include "profiler_native/capture/logical_stacks.h"
#include "profiler_native/capture/thread_state.h"
#include "profiler_native/coreclr/alignment_fillers.h"
#include "profiler_native/coreclr/gc_events.h"
#include "profiler_native/coreclr/gc_handles.h"
#include "profiler_native/coreclr/names.h"
#include "profiler_native/coreclr/runtime.h"
#include "profiler_native/model/facts.h"
#include "profiler_native/model/losses.h"
#include "shadowstack/clr_internals/unfinished_object.h"

namespace mxt {

// ICorProfilerInfo13. Its weak handles clear after finalization, which is when the memory goes.
struct Handles : ComObject {
    static constexpr Guid id{0x6E6C7EE2, 0x0701, 0x4EC2, {0x9D, 0x29, 0x2E, 0x87, 0x33, 0xB6, 0x69, 0x34}};

    uintptr_t create_weak(RuntimeId object) {
        constexpr uint32_t weak = 1;
        uintptr_t handle = 0;
        if (call(108, object, weak, &handle) != ok || !handle) return 0;
        own_weak_handles.fetch_add(1, relaxed);
        return handle;
    }
    void destroy(uintptr_t handle) {
        call(109, handle);
        own_weak_handles.fetch_sub(1, relaxed);
    }
    RuntimeId target(uintptr_t handle) {
        RuntimeId object = 0;
        call(110, handle, &object);
        return object;
    }
};

namespace {

enum Event : uint32_t { allocation_tick = 10, allocation_sampled = 303 };

struct Allocation {
    RuntimeId object;
    RuntimeId type;
    uint64_t size;
    Amount weight;
    uint32_t interval;  // The mean bytes between samples of such objects, from which reports get the margin.
    Area area;
    int64_t filler_bytes;  // What the sample stands for besides `weight`.
};

Area read_area(Payload& payload) {
    constexpr uint32_t large = 1, pinned = 2;
    auto kind = payload.read<uint32_t>();
    return kind == large ? Area::loh : kind == pinned ? Area::poh : Area::small_objects;
}

void skip_name(Payload& payload) {
    while (payload.read<char16_t>()) {
    }
}

// Each byte has had the same chance.
Allocation read_sampled(Payload payload) {
    Allocation found{};
    found.area = read_area(payload);
    payload.skip(sizeof(uint16_t));
    found.type = payload.read<RuntimeId>();
    skip_name(payload);
    found.object = payload.read<RuntimeId>();
    found.size = payload.read<uint64_t>();
    found.weight = sample_weight(found.size, object_sample_interval);
    found.interval = object_sample_interval;
    return found;
}

int64_t weigh_small_object(TickWeights& weights, const Allocation& allocation, int64_t amount) {
    int64_t bytes = weights.weigh(runtime->current_thread(), allocation.object, allocation.size, amount);
    if (bytes) return bytes;
    add_notice("uncorrected-ticks",
               "A thread's allocation context could not be read, so managed estimates can be too high, above "
               "all for threads that allocate little.");
    return amount;
}

// A sample that stands for few bytes had a high chance. Powers of two keep the number of counters small.
uint32_t interval_for(int64_t bytes) {
    uint32_t interval = 256;
    while (interval < bytes && interval < object_sample_interval) interval *= 2;
    return interval < object_sample_interval / 2 ? interval : object_sample_interval;
}

Amount weight_of_bytes(int64_t bytes, uint64_t object_size) {
    auto size = static_cast<int64_t>(object_size);
    return {(bytes * count_scale + size / 2) / size, bytes};
}

// Takes a filler out of the tick's object, and returns how many of the tick's bytes are left for that.
int64_t set_filler_apart(Allocation& found, int64_t bytes) {
    TickRoom room(found.object, found.size, found.type);
    if (!room.has_filler()) return bytes;
    found.object = room.object();
    found.size -= alignment_filler_size;
    int64_t filler = room.usual_filler_bytes();
    found.filler_bytes = bytes * filler / (static_cast<int64_t>(found.size) + filler);
    return bytes - found.filler_bytes;
}

// The tick's object stands for the bytes since the last tick.
Allocation read_tick(Payload payload, TickWeights& weights) {
    Allocation found{};
    payload.skip(sizeof(uint32_t));
    found.area = read_area(payload);
    payload.skip(sizeof(uint16_t));
    auto bytes = payload.read<int64_t>();
    found.type = payload.read<RuntimeId>();
    skip_name(payload);
    payload.skip(sizeof(uint32_t));
    found.object = payload.read<RuntimeId>();
    found.size = payload.read<uint64_t>();
    if (!found.size || !found.object || !found.type) return found;
    if (found.area == Area::small_objects) bytes = weigh_small_object(weights, found, bytes);
    found.interval = interval_for(bytes);
    if (has_alignment_fillers && found.area == Area::small_objects) bytes = set_filler_apart(found, bytes);
    found.weight = weight_of_bytes(bytes, found.size);
    return found;
}

uintptr_t create_handle(Handles* handles, const Allocation& allocation) {
    Untracked untracked;
    LentClass lent(allocation.object, allocation.type);
    return handles->create_weak(allocation.object);
}

CounterId counter_for(const Allocation& allocation, const Registers& from) {
    ReentryGuard guard;
    ThreadState* state = current_thread_state();
    if (!state) count_loss(Loss::objects_past_memory_cap);
    if (!state || state->paused) return {};
    ContextId context = state->object_context;
    if (allocation.interval != object_sample_interval && context != ContextId{}) {
        Context finer = contexts[context];
        finer.sample_interval = allocation.interval;
        context = context_of(finer);
    }
    NodeId node =
        logical_stack(*state, state->walker.stack_of_object(from, allocation.type), from, Origin::callback);
    return state->counter_for(Heap::managed, context, node, allocation.type, allocation.size,
                              [&] { return static_cast<uint32_t>(type_of(allocation.type)); });
}

}  // namespace

ObjectSampler::ObjectSampler()
    : handles_(runtime->as<Handles>()),
      sample_event_(runtime_major_version() >= 10 ? allocation_sampled : allocation_tick) {
    if (sample_event_ == allocation_sampled) return;
    add_notice("coarse-sampling",
               "Before .NET 10 the runtime samples objects at fixed steps, so managed estimates are coarser: "
               "a strictly repeating pattern can shift bytes between stacks, and a thread that allocates "
               "under 8 KiB between two GCs shows only its first object.");
}

ObjectSampler::~ObjectSampler() {
    samples_.for_each([this](const Sample& sample) { forget(sample); });
}

EventFilter ObjectSampler::events() const {
    constexpr uint64_t sampling_keyword = 0x80000000000;
    if (sample_event_ == allocation_sampled)
        return {EventFilter::gc | sampling_keyword, EventFilter::informational};
    return {handles_ ? EventFilter::gc : EventFilter::gc | EventFilter::survivors, EventFilter::verbose};
}

bool ObjectSampler::handle_event(uint32_t id, Payload payload) {
    if (id == gc_event::restarting) tick_weights_.note_pause_ending();
    if (id != sample_event_) return false;
    Allocation allocation =
        id == allocation_sampled ? read_sampled(payload) : read_tick(payload, tick_weights_);
    if (!allocation.object) return true;  // The allocation has failed: an OutOfMemoryException follows.
    if (!allocation.type || !allocation.size || allocation.size > Block::max_size) {
        count_loss(Loss::unreadable_samples);
        return true;
    }
    bool is_recording = switches.active.load(relaxed) && !this_thread.untracked;
    CounterId counter = is_recording ? counter_for(allocation, caller_registers()) : CounterId{};
    if (allocation.filler_bytes) add_filler(allocation.object, allocation.filler_bytes, counter);
    if (counter == CounterId{}) {
        samples_.skip(allocation.weight);
        return true;
    }
    Sample sample{{allocation.object, allocation.size, counter_in(allocation.area, counter)},
                  allocation.weight,
                  allocation.type,
                  handles_ ? create_handle(handles_, allocation) : 0,
                  allocation.area != Area::small_objects};
    if (handles_ && !sample.weak_handle) {
        count_loss(Loss::objects_past_memory_cap);
    } else if (!samples_.add(sample)) {
        forget(sample);
    }
    return true;
}

void ObjectSampler::add_filler(RuntimeId object, int64_t bytes, CounterId counter) {
    Amount weight = weight_of_bytes(bytes, alignment_filler_size);
    if (counter == CounterId{}) return samples_.skip(weight);
    ReentryGuard guard;
    Block filler{object - alignment_filler_size, alignment_filler_size, filler_counter(counter)};
    samples_.add({filler, weight, filler_class, 0, false});
}

void ObjectSampler::note_thread(RuntimeId thread, bool is_running) {
    if (sample_event_ == allocation_tick) tick_weights_.note_thread(thread, is_running);
}

void ObjectSampler::forget(const Sample& sample) {
    if (sample.weak_handle) handles_->destroy(sample.weak_handle);
}

bool ObjectSampler::locate(const Sample& sample, uint64_t& address) {
    if (sample.type == filler_class) return false;
    if (handles_) {
        if (!(address = handles_->target(sample.weak_handle))) forget(sample);
        return address;
    }
    Collection::Fate fate = judged_collection_->fate_at(sample.object.address());
    address = sample.object.address() + static_cast<uint64_t>(fate.distance);
    if (fate.kind != Collection::Fate::survives) return fate.kind == Collection::Fate::spared;
    // Background sweeping reuses memory before it reports, so the survivor there can be another object.
    constexpr RuntimeId mark_bits = 7;
    RuntimeId type = *reinterpret_cast<const RuntimeId*>(static_cast<uintptr_t>(address));
    return !((type ^ sample.type) & ~mark_bits);
}

void ObjectSampler::judge(Collection& collection, int depth, bool is_background, GenerationMap& after) {
    Untracked untracked;
    judged_collection_ = &collection;
    samples_.apply(depth, is_background, *this, after, collection.figures);
}

void ObjectSampler::for_each_origin(OriginVisitor* visit, void* data) {
    samples_.for_each([=](const Sample& sample) {
        visit(sample.object.address(), sample.object.counter(), sample.weight.bytes, data);
    });
}

}  // namespace mxt

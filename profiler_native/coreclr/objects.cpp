#include "profiler_native/coreclr/objects.h"

#include "profiler_native/coreclr/alignment_fillers.h"
#include "profiler_native/coreclr/awaits/await_chains.h"
#include "profiler_native/coreclr/awaits/task_callers.h"
#include "profiler_native/coreclr/names.h"
#include "profiler_native/coreclr/runtime_walk.h"
#include "profiler_native/model/losses.h"
#include "shadowstack/clr_internals/object_sizes.h"

namespace mxt {
namespace {

ManagedHeap* managed_heap;
ObjectSizes sizes;

MXT_NOINLINE uint64_t size_from_runtime(RuntimeId object) {
    size_t size = 0;
    runtime->object_size(object, &size);
    return ObjectSizes::aligned(size);
}

MXT_NOINLINE uint32_t find_type(RuntimeId object, RuntimeId type) {
    uint32_t known = types.last();
    auto id = static_cast<uint32_t>(type_of(type));
    if (id > known) sizes.check(object, type, size_from_runtime(object));
    note_class_of_new_object(type);
    return id;
}

MXT_NOINLINE Area area_of(RuntimeId object) {
    if (runtime->is_frozen(object)) return Area::frozen;
    auto area = static_cast<Area>(runtime->generation_of(object));
    return area == Area::loh || area == Area::poh ? area : Area::small_objects;
}

MXT_INLINE void log_object(ThreadState& state, RuntimeId object, uint64_t size, CounterId counter) {
    if (MXT_UNLIKELY(size > Block::max_size || !state.log->append({object, size, counter})))
        count_loss(Loss::objects_past_memory_cap);
}

// Logs an object together with its filler, in the order of their addresses. Returns false if it has none.
MXT_NOINLINE bool log_with_filler(ThreadState& state, RuntimeId object, RuntimeId type, uintptr_t size,
                                  CounterId counter) {
    uintptr_t filler = find_filler(object, type, size);
    if (!filler) return false;
    if (filler > object) log_object(state, object, size, counter);
    log_object(state, filler, alignment_filler_size, filler_counter(counter));
    if (filler < object) log_object(state, object, size, counter);
    state.next_object = std::min(object, filler) + size + alignment_filler_size;
    return true;
}

}  // namespace

ExactObjects::ExactObjects(FutexCounter& writer_wakings) : writer_wakings_(writer_wakings) {
    managed_heap = &heap_;
}

// The writer applies the GC to the table, while the program runs on.
void ExactObjects::judge(Collection& collection, int, bool, GenerationMap& after) {
    task_callers.follow(collection);
    heap_.accept(collection, after);
    writer_wakings_.advance();
}

void ExactObjects::for_each_origin(OriginVisitor* visit, void* data) {
    heap_.for_each([=](const Block& object) { visit(object.address(), object.counter(), 0, data); });
}

Result on_object_allocated(void*, RuntimeId object, RuntimeId type) {
    // Objects are followed to the very end: the last collection must be able to tell reused addresses.
    ReentryGuard guard;
    ThreadState* state = current_thread_state();
    if (MXT_UNLIKELY(!state || (!state->log && !(state->log = managed_heap->add_log())))) {
        count_loss(Loss::objects_past_memory_cap);
        return ok;
    }
    uint64_t size =
        MXT_LIKELY(sizes.are_readable()) ? ObjectSizes::read(object, type) : size_from_runtime(object);

    CounterId counter{};
    if (MXT_LIKELY(state->counts_objects)) {
        Registers from = caller_registers();
        NodeId node = state->walker.stack_of_object(from, type);
        if (MXT_UNLIKELY(switches.verify_stacks.load(relaxed))) check_stack(node);
        node = logical_stack(*state, node, from, Origin::callback);
        counter = state->counter_for(Heap::managed, state->object_context, node, type, size,
                                     [=] { return find_type(object, type); });
        if (MXT_UNLIKELY(task_classes.may_hold(type))) note_new_task(*state, object, type, node);
    }

    // An object that directly follows one in gen0 is in gen0 too.
    bool follows_last = object == state->next_object;
    Area area = MXT_LIKELY(follows_last) ? Area::small_objects : area_of(object);
    if (MXT_LIKELY(area == Area::small_objects)) {
        if (has_alignment_fillers && !follows_last &&
            log_with_filler(*state, object, type, static_cast<uintptr_t>(size), counter)) {
            return ok;
        }
        state->next_object = object + static_cast<uintptr_t>(size);
    } else {
        counter = counter_in(area, counter);
        if (area == Area::frozen) object = frozen_address;
    }
    log_object(*state, object, size, counter);
    return ok;
}

}  // namespace mxt

#include "profiler_native/coreclr/objects.h"

#include "profiler_native/coreclr/names.h"
#include "profiler_native/coreclr/runtime_walk.h"
#include "profiler_native/model/losses.h"

namespace mxt {
namespace {

// Asking the runtime for the size would cost as much as all the rest. A class ID is the method table, whose
// first two fields have been the same in every version; each class is checked once all the same.
struct MethodTable {
    uint32_t flags;  // With the top bit set, the low half is the size of an element.
    uint32_t base_size;
};

ManagedHeap* managed_heap;
std::atomic<bool> trusts_method_tables{true};

uint64_t aligned(uint64_t size) { return (size + sizeof(void*) - 1) & ~uint64_t{sizeof(void*) - 1}; }

MXT_INLINE uint64_t size_from_method_table(RuntimeId object, RuntimeId type) {
    const auto& table = *reinterpret_cast<const MethodTable*>(type);
    if (!(table.flags >> 31)) return table.base_size;
    uint64_t elements = *reinterpret_cast<const uint32_t*>(object + sizeof(void*));
    return aligned(table.base_size + elements * (table.flags & 0xFFFF));
}

MXT_NOINLINE uint64_t size_from_runtime(RuntimeId object) {
    size_t size = 0;
    runtime->object_size(object, &size);
    return aligned(size);
}

MXT_NOINLINE uint32_t find_type(RuntimeId object, RuntimeId type) {
    uint32_t known = types.last();
    auto id = static_cast<uint32_t>(type_of(type));
    if (id > known && size_from_runtime(object) != size_from_method_table(object, type)) {
        trusts_method_tables.store(false, relaxed);
    }
    return id;
}

MXT_NOINLINE Result log_object(RuntimeId object, RuntimeId type) {
    // Objects are followed to the very end: the last collection must be able to tell reused addresses.
    ReentryGuard guard;
    ThreadState* state = current_thread_state();
    if (MXT_UNLIKELY(!state || (!state->log && !(state->log = managed_heap->add_log())))) {
        count_loss(Loss::objects_past_memory_cap);
        return ok;
    }
    uint64_t size = MXT_LIKELY(trusts_method_tables.load(relaxed)) ? size_from_method_table(object, type)
                                                                   : size_from_runtime(object);

    CounterId counter{};
    if (MXT_LIKELY(!state->paused && switches.active.load(relaxed))) {
        Registers from = caller_registers();
        NodeId node = MXT_UNLIKELY(state->exception_seen) ? locate_after_exception(*state, from)
                                                          : state->locate_object(from);
        if (MXT_UNLIKELY(switches.verify_stacks.load(relaxed))) check_stack(node);
        counter = state->counter_for(Heap::managed, state->object_context, node, type, size, from,
                                     [=] { return find_type(object, type); });
    }

    // An object that directly follows a collectable one is collectable too.
    bool is_frozen = MXT_UNLIKELY(object != state->next_object) && runtime->is_frozen(object);
    if (MXT_LIKELY(!is_frozen)) state->next_object = object + static_cast<uintptr_t>(size);
    if (MXT_UNLIKELY(size > Block::max_size ||
                     !state->log->append({is_frozen ? frozen_address : object, size, counter}))) {
        count_loss(Loss::objects_past_memory_cap);
    }
    return ok;
}

// The same for an object that follows the thread's last one, from a stack and of a type that it has seen
// lately. Returns false, having logged nothing, in any other case.
MXT_INLINE bool log_usual_object(ThreadState& state, RuntimeId object, RuntimeId type) {
    if (MXT_UNLIKELY(!state.takes_shortcut || !state.is_current() || state.exception_seen ||
                     object != state.next_object || !trusts_method_tables.load(relaxed))) {
        return false;
    }
    ReentryGuard guard;
    NodeId node = mxt_shadow_stack.node();
    uint64_t size = size_from_method_table(object, type);
    RecentCounter::Key key(type, node, state.object_context, size);
    const RecentCounter& known = state.recent_for(key);
    if (MXT_UNLIKELY(!(known.key == key) || known.wants_site || state.until_site_probe == 1 ||
                     !state.log->has_room())) {
        return false;
    }
    state.until_site_probe--;
    state.next_object = object + static_cast<uintptr_t>(size);
    state.log->append_in_room({object, size, known.counter});
    return true;
}

}  // namespace

ExactObjects::ExactObjects(FutexCounter& writer_wakings) : writer_wakings_(writer_wakings) {
    managed_heap = &heap_;
}

// The writer applies the GC to the table, while the program runs on.
void ExactObjects::judge(Collection& collection, int, bool, GenerationMap& after) {
    heap_.accept(collection, after);
    writer_wakings_.advance();
}

void ExactObjects::for_each_origin(OriginVisitor* visit, void* data) {
    heap_.for_each([=](const Block& object) { visit(object.address(), object.counter(), 0, data); });
}

Result on_object_allocated(void*, RuntimeId object, RuntimeId type) {
    ThreadState* state = this_thread.state;
    return MXT_LIKELY(state && log_usual_object(*state, object, type)) ? ok : log_object(object, type);
}

}  // namespace mxt

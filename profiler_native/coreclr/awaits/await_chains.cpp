#include "profiler_native/coreclr/awaits/await_chains.h"

#include "profiler_native/capture/thread_state.h"
#include "profiler_native/coreclr/awaits/awaiters.h"
#include "profiler_native/coreclr/awaits/task_callers.h"
#include "profiler_native/coreclr/runtime.h"
#include "shadowstack/base/fence.h"

namespace mxt {
namespace {

// Odd while the runtime is suspended. While it stays the same and even, an address stands for one object.
std::atomic<uint32_t> heap_version{0};

}  // namespace

// One per thread that has run a task. It starts as zeroed memory.
class ChainFinder {
public:
    // Null when memory is refused.
    static ChainFinder* of(ThreadState& state) {
        if (MXT_UNLIKELY(!state.chains))
            state.chains = static_cast<ChainFinder*>(map_pages(sizeof(ChainFinder), Use::tables));
        return state.chains;
    }

    // `resumption` is a node of `physical`. Returns 0 for a task whose stack is better left as it is.
    NodeId logical_stack(Walker& walker, NodeId physical, NodeId resumption, const Registers& from,
                         const RuntimeAccess& access) {
        Place& place = places_[mix(from.sp + static_cast<uint32_t>(physical)) >> (64 - place_bits)];
        if (MXT_UNLIKELY(!place.is_for(physical, resumption, from)))
            locate(place, walker, physical, resumption, from);
        NodeId callers = place.thread ? callers_of(place.frame, access) : NodeId{};
        if (MXT_UNLIKELY(callers == NodeId{})) {
            // A task that its waiter runs itself is where it belongs.
            if (role_of(nodes[resumption].frame, access) == Role::task_runner &&
                !is_called_by_library(resumption, access))
                return {};
            callers = unknown_callers();
        }
        if (place.callers != callers) place.logical = grafts_.graft(callers, resumption, physical, access);
        place.callers = callers;
        return place.logical;
    }

    FrameList scratch;

private:
    // Where on the thread's stack the resumed frame of a physical stack lies.
    struct Place {
        MXT_INLINE bool is_for(NodeId stack, NodeId resumed, const Registers& from) const {
            // This finder can have come from a thread that has ended.
            return physical == stack && resumption == resumed && sp == from.sp && thread == &this_thread &&
                   load<uintptr_t>(return_slot) == return_address;
        }

        NodeId physical;
        NodeId resumption;
        uintptr_t sp;
        const ThreadFlags* thread;  // Null if the frame was not found.
        uintptr_t return_slot;
        uintptr_t return_address;
        RunningFrame frame;
        NodeId callers;
        NodeId logical;  // With those callers.
    };

    MXT_NOINLINE static void locate(Place& place, Walker& walker, NodeId physical, NodeId resumption,
                                    const Registers& from) {
        place = {physical, resumption, from.sp, nullptr, 0, 0, {}, {}, {}};
        Walker::FramePlace found = walker.place_of(resumption, physical, from);
        if (!found.return_slot) return;
        place.thread = &this_thread;
        place.return_slot = found.return_slot;
        place.return_address = load<uintptr_t>(found.return_slot);
        place.frame = {facts_of(nodes[resumption].frame), found.sp, found.caller_sp};
    }

    MXT_INLINE NodeId callers_of(const RunningFrame& frame, const RuntimeAccess& access) {
        uint32_t version = heap_version.load(acquire);
        uintptr_t self = frame.self();
        bool is_same = self == task_.self && version == version_ && task_.shape;
        if (MXT_LIKELY(is_same && noted_ != NodeId{})) return noted_;
        return access.objects_can_move() ? read_moving_heap(frame, access, version)
                                         : read_still_heap(frame, access, version, is_same);
    }

    MXT_NOINLINE NodeId read_still_heap(const RunningFrame& frame, const RuntimeAccess& access,
                                        uint32_t version, bool is_same) {
        if (!is_same) task_ = find_running_task(frame, access, true);
        version_ = version;
        if (!task_.shape) return {};
        HeapReader heap(is_same || is_surely_alive(task_) ? HeapReader::none : HeapReader::test_pages,
                        task_.object);
        noted_ = noted_callers(task_, heap);
        return noted_ != NodeId{} ? noted_ : awaiting_callers(frame, task_, heap, access, scratch);
    }

    // A running task is checked against its own fields, which holds even during a GC. Its awaiters are not.
    MXT_NOINLINE NodeId read_moving_heap(const RunningFrame& frame, const RuntimeAccess& access,
                                         uint32_t version) {
        bool is_in_gc = version & 1;
        RunningTask task = find_running_task(frame, access, !is_in_gc);
        if (!task.shape) return {};
        HeapReader heap(HeapReader::copy);
        NodeId noted = noted_callers(task, heap);
        NodeId callers =
            noted != NodeId{} || is_in_gc ? noted : awaiting_callers(frame, task, heap, access, scratch);
        fence(acquire);  // The heap must be read before the version is.
        if (heap_version.load(relaxed) != version || frame.self() != task.self) return {};
        task_ = task;
        version_ = version;
        noted_ = noted;
        return callers;
    }

    static constexpr unsigned place_bits = 9;

    // The task that the thread was last seen to run.
    RunningTask task_;
    uint32_t version_;
    NodeId noted_;
    Grafts grafts_;
    Place places_[1 << place_bits];
};

namespace {

NodeId find_logical_stack(ThreadState& state, NodeId physical, const Registers& from, Origin origin) {
    RuntimeAccess access(state.walker, from, origin);
    for (NodeId resumption = resumption_in(physical, access); resumption != NodeId{};
         resumption = resumption_in(nodes[resumption].parent, access)) {
        ChainFinder* finder = ChainFinder::of(state);
        if (!finder) return overflow_node();
        NodeId logical = finder->logical_stack(state.walker, physical, resumption, from, access);
        if (logical != NodeId{}) return logical;
    }
    return physical;
}

}  // namespace

void start_await_chains(bool sees_every_object) {
    // No GC has been counted since the last recording.
    note_objects_can_move(false);
    if (sees_every_object) return task_callers.start(runtime_major_version());
    logical_stack_finder.store(find_logical_stack, release);
}

void note_objects_can_move(bool can_move) {
    live_pages.clear();
    heap_version.store((heap_version.load(relaxed) | 1) + 1 + can_move);
}

void note_class_of_new_object(RuntimeId type) {
    const Shape* shape = shape_of_class(type);
    if (!shape || !(shape->is_task || shape->is_box())) return;
    if (shape->is_task) task_classes.add(type);
    logical_stack_finder.store(find_logical_stack, release);
}

void note_new_task(ThreadState& state, RuntimeId object, RuntimeId type, NodeId logical) {
    RuntimeAccess access;
    const Shape* shape = shape_of_class(type);
    ChainFinder* finder =
        shape && shape->is_task && task_callers.are_kept() ? ChainFinder::of(state) : nullptr;
    if (!finder) return;
    live_pages.add(object);
    NodeId callers = callers_of_new_task(logical, shape->identity, access, finder->scratch);
    task_callers.write(object, *shape, callers);
}

}  // namespace mxt

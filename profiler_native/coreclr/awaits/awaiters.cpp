#include "profiler_native/coreclr/awaits/awaiters.h"

#include "profiler_native/coreclr/awaits/task_callers.h"
#include "shadowstack/clr_internals/method_table.h"
#include "shadowstack/clr_internals/runtime_async.h"

namespace mxt {
namespace {

// Methods can await each other in a ring.
constexpr unsigned most_links = 512;

// A pooled box is no task, and has other callers each time.
NodeId callers_when_made(uintptr_t object, const Shape& shape, HeapReader& heap) {
    return shape.is_task ? task_callers.read(object, shape, heap) : NodeId{};
}

// Of a task's several continuations, the first that holds an awaiter or points at one, or else the first.
uintptr_t choose_continuation(uintptr_t array, HeapReader& heap, const RuntimeAccess& access) {
    constexpr uint32_t most_tried = 16;
    uint32_t count = std::min(heap.at<uint32_t>(array + sizeof array), most_tried);
    uintptr_t first = 0;
    for (uint32_t index = 0; index < count; index++) {
        uintptr_t element = heap.word(array + first_element_offset + index * sizeof array);
        const Shape* shape = element ? shape_of(heap.type(element), access) : nullptr;
        if (shape && shape->holds_awaiters()) return element;
        if (!shape || !shape->link) continue;
        uintptr_t next = shape->is_task ? 0 : heap.word(element + shape->link);
        const Shape* next_shape = next ? shape_of(heap.type(next), access) : nullptr;
        if (next_shape && next_shape->holds_awaiters()) return element;
        if (!first) first = element;
    }
    return first;
}

uintptr_t next_link(uintptr_t object, const Shape& shape, HeapReader& heap, const RuntimeAccess& access) {
    if (shape.is_object_array) return choose_continuation(object, heap, access);
    if (shape.wrapped_link && heap.word(object + shape.link) == object)
        return heap.word(object + shape.wrapped_link);
    if (!shape.iterator_link) return shape.link ? heap.word(object + shape.link) : 0;
    uintptr_t machine = heap.machine(object, shape);
    return machine ? heap.word(machine + shape.iterator_link) : 0;
}

FrameId frame_of(uintptr_t box, const Shape& shape, HeapReader& heap) {
    uintptr_t machine = heap.machine(box, shape);
    uint32_t state = machine ? heap.at<uint32_t>(machine + shape.state) : Awaiter::unknown_state;
    FrameId frame = awaiter_frame(Awaiter{shape.machine_type, state}.value());
    FrameFacts* facts = frames[frame].kind == FrameKind::awaiter ? facts_of(frame) : nullptr;
    if (facts && !facts->identity.load(relaxed)) facts->identity.store(shape.identity, relaxed);
    return frame;
}

// Adds the runtime async methods of a chain of continuations. Returns false if it is left unfinished.
bool add_chain(uintptr_t continuation, HeapReader& heap, const RuntimeAccess& access, FrameList& awaiters) {
    const Shape* shape = continuation ? heap.continuation_shape(continuation, access) : nullptr;
    for (unsigned links = 0; continuation && shape && links < most_links; links++) {
        uintptr_t resume_info = heap.word(continuation + shape->resume_info);
        // A frame's address is that of a return, so the code that it stands for lies just before it.
        if (uintptr_t address = resume_info ? heap.word(resume_info + await_address_offset) : 0) {
            if (!awaiters.push(code_frame(address + 1))) return false;
            role_of(awaiters.back(), access);  // That finds its identity too.
        }
        continuation = heap.word(continuation + shape->link);
    }
    return !continuation;
}

}  // namespace

// An iterator has a new caller for each element, though mostly in the same place. The task of runtime async
// methods knows only the callers of the outermost.
NodeId noted_callers(const RunningTask& task, HeapReader& heap) {
    return task.shape->iterator_link || task.shape->is_runtime_async()
               ? NodeId{}
               : callers_when_made(task.object, *task.shape, heap);
}

NodeId awaiting_callers(const RunningFrame& frame, const RunningTask& task, HeapReader& heap,
                        const RuntimeAccess& access, FrameList& awaiters) {
    awaiters.clear();
    uintptr_t object = task.object;
    const Shape* shape = task.shape;
    bool is_whole = add_chain(frame.next_continuation(), heap, access, awaiters);
    NodeId callers = callers_when_made(object, *shape, heap);
    bool is_done = callers != NodeId{} && !shape->iterator_link;
    for (unsigned links = 0; is_whole && !is_done && links < most_links; links++) {
        object = next_link(object, *shape, heap, access);
        if (!object || !(shape = shape_of(heap.type(object), access))) break;
        if (!shape->holds_awaiters()) continue;
        if (shape->is_box()) {
            is_whole = awaiters.push(frame_of(object, *shape, heap));
        } else {
            uintptr_t chain = heap.word(object + shape->chain);
            is_whole = chain && add_chain(chain, heap, access, awaiters);
        }
        callers = callers_when_made(object, *shape, heap);
        is_done = callers != NodeId{} && !shape->iterator_link;
    }
    if (!is_whole) callers = {};
    if (callers == NodeId{} && !awaiters.empty()) callers = unknown_callers();
    for (size_t left = awaiters.size(); left--;)
        callers = child_node(without_deep_recursion(callers, identity_of(awaiters[left])), awaiters[left]);
    return callers;
}

}  // namespace mxt

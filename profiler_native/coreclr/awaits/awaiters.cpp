#include "profiler_native/coreclr/awaits/awaiters.h"

#include "shadowstack/clr_internals/method_table.h"

namespace mxt {
namespace {

// Methods can await each other in a ring.
constexpr unsigned most_links = 512;

// A pooled box is no task, and has other callers each time.
NodeId callers_in_header(uintptr_t object, const Shape& shape, HeapReader& heap) {
    if (!shape.is_task || !task_padding.is_ours()) return {};
    auto node = heap.at<uint32_t>(HeaderPadding::address_in(object));
    return node <= nodes.last() && (!node || nodes.is_filled(node)) ? NodeId{node} : NodeId{};
}

// Of a task's several continuations, the first that is an awaiter's box, or else the first.
uintptr_t choose_continuation(uintptr_t array, HeapReader& heap, const RuntimeAccess& access) {
    constexpr uint32_t most_tried = 16;
    uint32_t count = std::min(heap.at<uint32_t>(array + sizeof array), most_tried);
    uintptr_t first = 0;
    for (uint32_t index = 0; index < count; index++) {
        uintptr_t element = heap.word(array + first_element_offset + index * sizeof array);
        const Shape* shape = element ? shape_of(heap.type(element), access) : nullptr;
        if (shape && shape->is_box()) return element;
        if (!first && shape && shape->link) first = element;
    }
    return first;
}

uintptr_t next_link(uintptr_t object, const Shape& shape, HeapReader& heap, const RuntimeAccess& access) {
    if (shape.is_object_array) return choose_continuation(object, heap, access);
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

}  // namespace

// An iterator has a new caller for each element, though mostly in the same place.
NodeId noted_callers(const RunningTask& task, HeapReader& heap) {
    return task.shape->iterator_link ? NodeId{} : callers_in_header(task.object, *task.shape, heap);
}

NodeId awaiting_callers(const RunningTask& task, HeapReader& heap, const RuntimeAccess& access,
                        FrameList& awaiters) {
    awaiters.clear();
    NodeId callers = callers_in_header(task.object, *task.shape, heap);
    uintptr_t object = task.object;
    const Shape* shape = task.shape;
    for (unsigned links = 0; links < most_links; links++) {
        object = next_link(object, *shape, heap, access);
        if (!object || !(shape = shape_of(heap.type(object), access))) break;
        if (!shape->is_box()) continue;
        if (!awaiters.push(frame_of(object, *shape, heap))) return overflow_node();
        callers = callers_in_header(object, *shape, heap);
        if (callers != NodeId{} && !shape->iterator_link) break;
    }
    if (callers == NodeId{} && !awaiters.empty()) callers = unknown_callers();
    for (size_t left = awaiters.size(); left--;)
        callers = child_node(without_deep_recursion(callers, identity_of(awaiters[left])), awaiters[left]);
    return callers;
}

}  // namespace mxt

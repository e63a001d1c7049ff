#include "profiler_native/coreclr/awaits/running_task.h"

#include "shadowstack/clr_internals/async_names.h"
#include "shadowstack/clr_internals/runtime_async.h"

namespace mxt {
namespace {

constexpr uintptr_t word = sizeof(uintptr_t);

// False for a task with a delegate, whose fields do not tell.
bool is_in_running_state(const RunningTask& task, HeapReader& heap) {
    const Shape& shape = *task.shape;
    if (shape.is_box()) return is_running_state(heap.at<int32_t>(task.self + shape.state));
    return shape.is_runtime_async() && !heap.word(task.object + shape.chain) &&
           !(heap.at<uint32_t>(task.object + shape.flags) & task_completed_flags);
}

// Tells whether a word could be a frame's `this`.
class Examiner {
public:
    Examiner(const RunningFrame& frame, const RuntimeAccess& access, HeapReader::Care care)
        : frame_(frame), role_(frame.role()), access_(access), care_(care) {}

    // The copy of a box that a GC has left behind fails this test, because its builder has the new address.
    RunningTask examine(uintptr_t self, uintptr_t box_offset) const {
        HeapReader heap(care_);
        uintptr_t object = role_ == Role::machine ? heap.word(self + box_offset) : self;
        const Shape* shape = object ? shape_of(heap.type(object), access_) : nullptr;
        if (!shape) return {};
        bool fits = role_ == Role::machine
                        ? shape->identity == identity() && heap.machine(object, *shape) == self
                    : role_ == Role::dispatcher ? shape->is_runtime_async()
                                                : shape->is_task && !shape->holds_awaiters();
        return fits ? RunningTask{self, object, shape} : RunningTask{};
    }

    // For a task, the frame also has the address of the thread's current one. That tells it from an outer
    // task, and from a copy that a GC has left behind.
    bool is_running(const RunningTask& task) const {
        HeapReader heap(care_);
        if (role_ != Role::task_runner) return is_in_running_state(task, heap);
        for (uintptr_t slot = frame_.sp; slot < frame_.caller_sp; slot += word) {
            auto value = load<uintptr_t>(slot);
            if (could_be_object(value) && heap.word(value) == task.object) return true;
        }
        return false;
    }

    // A struct lies just inside its box. A class's box can be anywhere.
    RunningTask examine_fields(uintptr_t self, uintptr_t& box_offset) const {
        constexpr uintptr_t largest_machine = 2048, largest_box_header = 1024;
        if (role_ != Role::machine) return examine(self, 0);
        HeapReader heap(care_);
        bool is_class = identity_of_class(heap.type(self)) == identity();
        for (box_offset = 0; box_offset < largest_machine; box_offset += word) {
            uintptr_t field = heap.word(self + box_offset);
            if (is_class ? !could_be_object(field) : self - field - 1 >= largest_box_header) continue;
            if (RunningTask found = examine(self, box_offset); found.shape) return found;
        }
        return {};
    }

    // The distance below the caller's stack pointer. 0 unless just one place in a dispatcher's frame fits.
    uintptr_t find_next_continuation() const {
        AddressRange frame{frame_.sp, frame_.caller_sp - frame_.sp - next_continuation_offset};
        HeapReader heap(care_);
        uintptr_t found = 0;
        for (uintptr_t slot = frame_.sp; slot < frame_.caller_sp; slot += word) {
            auto field = load<uintptr_t>(slot);
            uintptr_t record = could_be_object(field) ? heap.word(field) : 0;
            if (record % word || !frame.holds(record)) continue;
            uintptr_t place = record + next_continuation_offset, next = load<uintptr_t>(place);
            if (next && !heap.continuation_shape(next, access_)) continue;
            if (found && found != place) return 0;
            found = place;
        }
        return found ? frame_.caller_sp - found : 0;
    }

    // Small numbers and addresses on this stack are not worth a system call.
    bool could_be_object(uintptr_t value) const {
        constexpr uintptr_t nearby = 64 << 10;
        return value % word == 0 && value >= nearby && value - (frame_.sp - nearby) > 2 * nearby;
    }

private:
    uint32_t identity() const { return frame_.facts->identity.load(relaxed); }

    const RunningFrame& frame_;
    Role role_;
    const RuntimeAccess& access_;
    HeapReader::Care care_;
};

// Looks at the slots that `slot_at(index)` gives, up to a 0. The JIT puts `this` above the other references.
template <class SlotAt>
RunningTask search(const RunningFrame& frame, const RuntimeAccess& access, SlotAt slot_at) {
    Examiner examiner(frame, access, HeapReader::copy);
    RunningTask best{};
    uintptr_t box_offset = 0;
    for (unsigned index = 0; slot_at(index); index++) {
        uintptr_t value = frame.value_in(slot_at(index));
        if (!examiner.could_be_object(value) || value == best.self) continue;
        RunningTask found =
            best.shape ? examiner.examine(value, box_offset) : examiner.examine_fields(value, box_offset);
        bool is_running = found.shape && examiner.is_running(found);
        if (is_running || !best.shape) best = found;
        if (is_running) break;
    }
    if (!best.shape) return {};
    if (frame.role() == Role::dispatcher && !(box_offset = examiner.find_next_continuation())) return {};
    Recipe recipe = Recipe::with_offset(box_offset);
    for (unsigned index = 0; slot_at(index); index++) {
        if (frame.value_in(slot_at(index)) == best.self) recipe.add(slot_at(index));
    }
    frame.facts->recipe.store(recipe.bits(), relaxed);
    return best;
}

MXT_NOINLINE RunningTask search_again(const RunningFrame& frame, const RuntimeAccess& access, Recipe last) {
    RunningTask found = search(frame, access, [=](unsigned index) { return last.slot(index); });
    if (found.shape) return found;
    // Where `this` is no longer needed, as in a method's last call, no search succeeds. So they get rarer.
    uint32_t failures = frame.facts->failed_searches.fetch_add(1, relaxed);
    if (failures & (failures - 1)) return {};
    uintptr_t slots = std::min((frame.caller_sp - frame.sp) / word, Recipe::last_slot);
    found = search(frame, access, [=](unsigned index) { return index < slots ? uintptr_t{index} + 1 : 0; });
    if (found.shape) frame.facts->failed_searches.store(0, relaxed);
    return found;
}

}  // namespace

bool is_surely_alive(const RunningTask& task) {
    HeapReader heap(HeapReader::test_pages, task.self);
    if (!is_in_running_state(task, heap)) return false;
    live_pages.add(task.self);
    return true;
}

RunningTask find_running_task(const RunningFrame& frame, const RuntimeAccess& access, bool may_search) {
    Recipe recipe = frame.recipe();
    Examiner examiner(frame, access, access.objects_can_move() ? HeapReader::copy : HeapReader::test_pages);
    uintptr_t self = frame.agreed_value(recipe);
    RunningTask found = self ? examiner.examine(self, recipe.offset()) : RunningTask{};
    return found.shape || !may_search ? found : search_again(frame, access, recipe);
}

}  // namespace mxt

#include "profiler_native/coreclr/awaits/task_callers.h"

#include "profiler_native/model/losses.h"

namespace mxt {

void TaskCallers::start(unsigned runtime_version) {
    padding_.start(runtime_version);
    has_table_.store(sizeof(void*) == 4, relaxed);
}

TaskCallers::Entry& TaskCallers::slot_of(uintptr_t task) {
    auto index = static_cast<size_t>((mix(task) >> 32) * table_.size() >> 32);
    while (table_[index].task && table_[index].task != task)
        index = index + 1 == table_.size() ? 0 : index + 1;
    return table_[index];
}

// Leaves the table a third full at most. `new_address(task)` is 0 for a task that is gone.
template <class NewAddress>
bool TaskCallers::rebuild(NewAddress new_address) {
    constexpr size_t smallest_table = 512;
    OwnedVector<Entry, Use::blocks> old;
    if (!old.resize(std::max(smallest_table, 3 * count_))) return false;
    std::swap<Vector<Entry, Use::blocks>>(old, table_);
    count_ = 0;
    for (const Entry& entry : old) {
        uintptr_t task = entry.task ? new_address(entry.task) : 0;
        if (!task) continue;
        slot_of(task) = {task, entry.type, entry.callers};
        count_++;
    }
    return true;
}

void TaskCallers::write(uintptr_t task, const Shape& shape, NodeId callers) {
    if (!has_table_.load(relaxed)) return padding_.write(task, static_cast<uint32_t>(callers));
    Locked locked(lock_);
    if (4 * count_ >= 3 * table_.size() && !rebuild([](uintptr_t same) { return same; }))
        return count_loss(Loss::stacks_past_memory_cap);
    Entry& slot = slot_of(task);
    count_ += !slot.task;
    slot = {task, shape.type, callers};
}

NodeId TaskCallers::read(uintptr_t task, const Shape& shape, HeapReader& heap) {
    if (padding_.is_ours()) {
        auto node = heap.at<uint32_t>(HeaderPadding::address_in(task));
        return node <= nodes.last() && (!node || nodes.is_filled(node)) ? NodeId{node} : NodeId{};
    }
    if (!has_table_.load(relaxed)) return {};
    Locked locked(lock_);
    Entry found = count_ ? slot_of(task) : Entry{};
    return found.type == shape.type ? found.callers : NodeId{};
}

void TaskCallers::follow(Collection& collection) {
    if (!has_table_.load(relaxed)) return;
    Locked locked(lock_);
    auto new_address = [&](uintptr_t task) {
        Collection::Fate fate = collection.fate_at(task);
        return fate.kind == Collection::Fate::dies ? 0 : task + static_cast<uintptr_t>(fate.distance);
    };
    if (!count_ || rebuild(new_address)) return;
    count_loss(Loss::stacks_past_memory_cap);
    table_.free();
    count_ = 0;
}

}  // namespace mxt

#include "shadowstack/frequent_stacks.h"

#include <algorithm>

namespace mxt {

void FrequentStacks::clear() {
    if (storage_.empty()) return;
    storage_.clear();
    memset(first_, 0, sizeof first_);
}

// Where stacks seldom repeat, as in a compiler or a recursion, searching costs more than it saves.
void FrequentStacks::review() {
    if (found_ < 2 * missed_) walks_to_rest_ = 16 * misses_per_review;
    found_ = missed_ = 0;
}

// One entry then stands for all the variants of a branching recursion.
void FrequentStacks::allow_any_recursive_call(Stack& stack, const LastWalk& last_walk, uint32_t outermost,
                                              Stepper& stepper) {
    auto site_of = [&](uint32_t index) { return stepper.site_for(last_walk[index].registers.pc, index); };
    auto* groups = reinterpret_cast<SlotGroup*>(&stack + 1);
    for (uint32_t index = outermost; index + 1 < last_walk.size(); index++) {
        NodeId node = last_walk[index].node;
        if (node == NodeId{} || !frames[nodes[node].frame].is_lineless) continue;
        const Site* site = site_of(index);
        uint32_t inner = index + 1;
        while (inner < last_walk.size() && site_of(inner)->method != site->method) inner++;
        if (!site->method_size || inner == last_walk.size()) continue;
        uintptr_t word = (last_walk.return_slot(index + 1).address - stack.start.sp) / sizeof(uintptr_t);
        for (size_t slot = 0; slot < stack.group_count * SlotGroup::size; slot++) {
            SlotGroup& group = groups[slot / SlotGroup::size];
            if (group.words[slot % SlotGroup::size] == word)
                group.set(slot % SlotGroup::size, word, site->method, site->method_size);
        }
        stack.has_ranges = true;
    }
}

void FrequentStacks::add(uintptr_t hint, const LastWalk& last_walk, const ShadowEntry& entry,
                         Stepper& stepper) {
    constexpr size_t most_words = 32 << 10;
    const LastWalk::KnownFrame& start = last_walk.innermost();
    const LastWalk::Slot* slots = last_walk.slots_after(entry.callers);
    auto count = static_cast<size_t>(last_walk.slots_after(last_walk.size()) - slots);
    auto words_to = [&](const LastWalk::Slot& slot) {
        return (slot.address - start.registers.sp) / sizeof(uintptr_t);
    };
    if (count > most_slots ||
        std::any_of(slots, slots + count, [&](auto& slot) { return words_to(slot) > UINT16_MAX; }))
        return;

    size_t group_count = (count + SlotGroup::size - 1) / SlotGroup::size;
    size_t words = (sizeof(Stack) + group_count * sizeof(SlotGroup)) / sizeof(uint64_t);
    if (storage_.size() + words > most_words) clear();
    size_t place = storage_.size() + 1;
    if (!storage_.resize(storage_.size() + words)) return;

    uint16_t& first = first_[bucket_of(start.registers, hint)];
    Stack& stack = stack_at(place);
    stack = {start.registers,
             entry.caller_sp,
             static_cast<uint32_t>(&entry - mxt_shadow_stack.bottom),
             entry.callers ? last_walk[entry.callers - 1].node : NodeId{},
             start.node,
             first,
             static_cast<uint8_t>(group_count),
             start.depends_on_fp,
             false};
    auto* groups = reinterpret_cast<SlotGroup*>(&stack + 1);
    for (size_t index = 0; index < group_count * SlotGroup::size; index++) {
        // The outermost slot fills up the last group.
        const LastWalk::Slot& slot = slots[index < count ? count - 1 - index : 0];
        groups[index / SlotGroup::size].set(index % SlotGroup::size, words_to(slot), slot.value, 0);
    }
    allow_any_recursive_call(stack, last_walk, entry.callers, stepper);
    first = static_cast<uint16_t>(place);
}

}  // namespace mxt

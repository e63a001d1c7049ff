#include "profiler_native/heaps/managed/handle_samples.h"

#include <algorithm>

namespace mxt {
namespace {

// Each sample costs a stack walk. A moment aims at the first number, and halves the rate after each burst.
constexpr uint32_t samples_per_moment = 256, samples_per_burst = 512;
constexpr uint32_t largest_shift = 30;

}  // namespace

void HandleSamples::add(HandleSample sample) {
    Locked locked(lock_);
    Rate& rate = rates_[static_cast<size_t>(sample.kind)];
    if (++rate.added % samples_per_burst == 0) rate.shift.store(std::min(rate.shift + 1, largest_shift));
    if (rate.kept == most_of_a_kind) return;
    Index index = first_free_ ? std::exchange(first_free_, nodes_[first_free_].next) : ++last_used_;
    sample.serial = ++last_serial_;
    nodes_[index] = {sample, head_of(sample.handle).load(relaxed)};
    head_of(sample.handle).store(index, relaxed);
    rate.kept++;
    while (rate.kept == most_of_a_kind && rate.least_shift < largest_shift) thin_out(sample.kind);
}

// Half of the lightest samples go, and the others stand for them too.
void HandleSamples::thin_out(HandleKind kind) {
    Rate& rate = rates_[static_cast<size_t>(kind)];
    uint32_t least_weight = 1u << ++rate.least_shift;
    rate.shift.store(std::max(rate.shift.load(), rate.least_shift));
    for (Index index = 1; index <= last_used_; index++) {
        HandleSample& sample = nodes_[index].sample;
        if (!sample.handle || sample.kind != kind || sample.weight >= least_weight) continue;
        if (is_drawn(mix(sample.serial, least_weight), least_weight / sample.weight)) {
            sample.weight = least_weight;
        } else {
            release(index);
        }
    }
}

void HandleSamples::release(Index index) {
    Node& node = nodes_[index];
    std::atomic<Index>& head = head_of(node.sample.handle);
    if (Index before = head.load(relaxed); before == index) {
        head.store(node.next, relaxed);
    } else {
        while (nodes_[before].next != index) before = nodes_[before].next;
        nodes_[before].next = node.next;
    }
    rates_[static_cast<size_t>(node.sample.kind)].kept--;
    node = {{}, std::exchange(first_free_, index)};
}

void HandleSamples::remove(uintptr_t handle, uint32_t serial) {
    Locked locked(lock_);
    for (Index index = head_of(handle).load(relaxed); index; index = nodes_[index].next) {
        const HandleSample& sample = nodes_[index].sample;
        if (sample.handle == handle && (serial == any_serial || serial == sample.serial))
            return release(index);
    }
}

void HandleSamples::clear() {
    Locked locked(lock_);
    for (Index index = 1; index <= last_used_; index++) {
        if (nodes_[index].sample.handle) release(index);
    }
    for (Rate& rate : rates_) rate.shift.store(rate.least_shift = 0);
}

void HandleSamples::take_stock(Vector<HandleSample>& copy) {
    copy.clear();
    {
        Locked locked(lock_);
        for (Index index = 1; index <= last_used_; index++) {
            if (nodes_[index].sample.handle) copy.push(nodes_[index].sample);
        }
        for (Rate& rate : rates_) {
            if (rate.least_shift && rate.kept < most_of_a_kind / 4) rate.least_shift--;
            uint32_t made = rate.made.load(relaxed), shift = rate.least_shift;
            while ((made - rate.made_before) >> shift > samples_per_moment) shift++;
            rate.shift.store(shift);
            rate.made_before = made;
            rate.added = 0;
        }
    }
    std::sort(copy.begin(), copy.end(), [](auto& one, auto& other) { return one.handle < other.handle; });
}

}  // namespace mxt

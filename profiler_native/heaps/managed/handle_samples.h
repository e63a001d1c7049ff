// A sample of the GC handles in use, with the stacks that made them.
//
// Each kind of handle has its own rate. All are taken while they are made slowly and few are left, and fewer
// the faster they come, so the cost is bounded. A sample stands for as many handles as its chance was small.
#pragma once

#include "profiler_native/model/sampling.h"
#include "shadowstack/base/vector.h"

namespace mxt {

enum class HandleKind : uint8_t { weak, strong, pinned, dependent };
inline constexpr size_t handle_kinds = 4;

struct HandleSample {
    uintptr_t handle;
    CounterId creator;
    uint32_t weight;
    uint32_t serial;  // Tells apart the samples that have had one address.
    HandleKind kind;
    bool is_in_use;  // For whoever checks a copy against the handle table.
};

// It starts as zeroed memory, and lasts for good: a thread can be making a handle when a recording ends.
class HandleSamples {
public:
    // Call for every new handle. Returns its weight if it is to be added, and otherwise 0. Nothing tells when
    // a handle is freed, so this also drops the sample that had the address before.
    MXT_INLINE uint32_t draw(uintptr_t handle, HandleKind kind) {
        if (MXT_UNLIKELY(head_of(handle).load(relaxed))) remove(handle, any_serial);
        Rate& rate = rates_[static_cast<size_t>(kind)];
        // Threads can lose each other's counts, which is cheaper than an atomic addition and favours none.
        uint32_t number = rate.made.load(relaxed) + 1;
        rate.made.store(number, relaxed);
        uint32_t weight = 1u << rate.shift.load(relaxed);
        return is_drawn(number, weight) ? weight : 0;
    }

    void add(HandleSample sample);
    void remove(uintptr_t handle, uint32_t serial);
    void clear();

    // For each moment: copies the samples in the order of their addresses, and sets the next moment's rates.
    void take_stock(Vector<HandleSample>& copy);

private:
    using Index = uint16_t;  // From 1.
    static constexpr uint32_t most_of_a_kind = 2048, any_serial = 0;
    static constexpr unsigned head_bits = 15;

    // One in 2 to the power of `shift` is drawn.
    struct alignas(64) Rate {
        std::atomic<uint32_t> made;
        std::atomic<uint32_t> shift;
        uint32_t least_shift;  // It keeps the samples within `most_of_a_kind`.
        uint32_t made_before;  // Before this moment.
        uint32_t added;        // In this moment.
        uint32_t kept;
    };

    struct Node {
        HandleSample sample;  // Its handle is 0 while the node is free.
        Index next;
    };

    static MXT_INLINE bool is_drawn(uint64_t number, uint32_t one_in) {
        Random random;
        random.seed(number);
        return !(random.next() & (one_in - 1));
    }

    std::atomic<Index>& head_of(uintptr_t handle) { return heads_[mix(handle) >> (64 - head_bits)]; }
    void release(Index index);
    void thin_out(HandleKind kind);

    Rate rates_[handle_kinds];
    SpinLock lock_;
    uint32_t last_serial_;
    Index last_used_;
    Index first_free_;
    std::atomic<Index> heads_[1 << head_bits];
    Node nodes_[handle_kinds * most_of_a_kind + 1];
};

}  // namespace mxt

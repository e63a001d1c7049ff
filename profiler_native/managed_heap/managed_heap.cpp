#include "profiler_native/managed_heap/managed_heap.h"

#include "profiler_native/counters/losses.h"

namespace mxt {

ManagedHeap managed_heap;

ObjectLog* ManagedHeap::add_log() {
    uint32_t index = logs_.add();
    return index ? &logs_[index] : nullptr;
}

void ManagedHeap::count_logs() {
    for (uint32_t index = 1; index <= logs_.last(); index++) {
        logs_[index].count_new([&](Block* begin, Block* end) {
            // The thread may have made a counter a moment ago.
            if (!counts_.prepare()) {
                count_loss(Loss::objects_past_memory_cap, static_cast<uint64_t>(end - begin));
                for (Block* object = begin; object != end; object++)
                    *object = {object->address(), object->size(), {}};
                return;
            }
            for (Block* object = begin; object != end; object++)
                counts_.allocate(object->counter(), amount_of(*object));
        });
    }
}

// Most objects die young, and never reach the table.
void ManagedHeap::drain_logs(Collection* collection) {
    using Fate = Collection::Fate;
    count_logs();
    if (!counts_.prepare()) return;
    Fate fate;
    auto take = [&](const Block* begin, const Block* end) {
        for (const Block* logged = begin; logged != end; logged++) {
            Block object = *logged;
            if (MXT_UNLIKELY(object.address() == frozen_address)) {
                counts_.keep(object, amount_of(object));
                frozen_.push(object);
                continue;
            }
            if (collection && !fate.covers(object.address())) fate = collection->fate_at(object.address());
            if (fate.kind == Fate::dies) {
                counts_.die_young(object.counter(), amount_of(object));
                continue;
            }
            if (fate.kind == Fate::survives) object.survive(fate.distance);
            counts_.keep(object, amount_of(object));
            table_.add(object);
        }
    };
    for (uint32_t index = 1; index <= logs_.last(); index++) logs_[index].drain(take);
    table_.settle();
}

void ManagedHeap::take_census(const GenerationMap& generations) {
    census_.restart();
    GenerationMap::Span span{};
    table_.for_each([&](const Block& object) {
        if (object.address() >= span.end) span = generations.span_at(object.address());
        census_.add(object.counter(), span.generation, amount_of(object));
    });
    for (const Block& object : frozen_) census_.add(object.counter(), Census::frozen, amount_of(object));
}

void ManagedHeap::apply(Collection& collection, const GenerationMap& after) {
    Locked locked(lock_);
    // The table goes first, so that a new object evicts a dead one at its address and not the reverse.
    table_.apply(collection);
    drain_logs(&collection);
    counts_.finish_collection(collection.is_full());
    if (collection.is_full()) take_census(after);
}

void ManagedHeap::settle_logs() {
    Locked locked(lock_);
    drain_logs(nullptr);
}

void ManagedHeap::restart_peaks() {
    Locked locked(lock_);
    counts_.restart_peaks();
}

void ManagedHeap::report(Changes& changes) {
    Locked locked(lock_);
    count_logs();
    counts_.report(changes);
    census_.report(changes);
}

}  // namespace mxt

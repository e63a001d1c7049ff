#include "profiler_native/heaps/managed/managed_heap.h"

#include <utility>

#include "profiler_native/model/losses.h"

namespace mxt {

ObjectLog* ManagedHeap::add_log() {
    uint32_t index = logs_.add();
    return index ? &logs_[index] : nullptr;
}

// The thread may have made a counter a moment ago. Objects that find no room are followed but not counted.
void ManagedHeap::prepare_counts(Block* begin, Block* end) {
    if (counts_.prepare()) return;
    count_loss(Loss::objects_past_memory_cap, static_cast<uint64_t>(end - begin));
    for (Block* object = begin; object != end; object++) *object = {object->address(), object->size(), {}};
}

void ManagedHeap::count_logs() {
    for (uint32_t index = 1; index <= logs_.last(); index++) {
        logs_[index].count_new([&](Block* begin, Block* end) {
            prepare_counts(begin, end);
            for (Block* object = begin; object != end; object++) {
                counts_.allocate(object->counter(), amount_of(*object));
            }
        });
    }
}

// Most objects die young, before the writer has counted them, and cost one addition here.
template <bool are_counted>
void ManagedHeap::judge(const Block* begin, const Block* end, Collection* collection) {
    using Fate = Collection::Fate;
    Fate fate;
    GenerationFinder after(generations_after_);
    for (const Block* logged = begin; logged != end; logged++) {
        Block object = *logged;
        if (MXT_UNLIKELY(!fate.covers(object.address()))) {
            bool can_die = collection && object.address() != frozen_address;
            fate = can_die ? collection->fate_at(object.address()) : Fate{};
            if (fate.covers(frozen_address)) fate.start = frozen_address + 1;
        }
        Amount amount = amount_of(object);
        if (MXT_LIKELY(fate.kind == Fate::dies)) {
            if (are_counted) counts_.allocate(object.counter(), Amount{} - amount);
            counts_.allocate_temporary(object.counter(), amount);
            continue;
        }
        if (!are_counted) counts_.allocate(object.counter(), amount);
        counts_.keep(object, amount);
        if (fate.kind == Fate::survives) counts_.survive(object, amount, fate.distance, after);
        if (MXT_UNLIKELY(object.address() == frozen_address)) {
            frozen_.push(object);
            counts_.note_frozen(object);
        } else {
            table_.add(object);
        }
    }
}

void ManagedHeap::drain_logs(Collection* collection) {
    for (uint32_t index = 1; index <= logs_cut_; index++) {
        ObjectLog& log = logs_[index];
        log.drain([&](const Block* begin, const Block* end) { judge<true>(begin, end, collection); });
        auto release_judged = [&] { log.drain([](const Block*, const Block*) {}); };
        log.count_new([&](Block* begin, Block* end) {
            release_judged();  // The table reuses these chunks, so survivors are never held twice.
            prepare_counts(begin, end);
            judge<false>(begin, end, collection);
        });
        release_judged();
        log.pass_cut();
    }
    table_.settle();
}

// Large objects can cause hundreds of full GCs between two moments, so this waits for as long as it can.
void ManagedHeap::take_due_census() {
    if (!std::exchange(is_census_due_, false)) return;
    census_.restart();
    GenerationFinder after(generations_after_);
    table_.for_each([&](const Block& object) {
        census_.add(object.counter(), after.generation_at(object.address()), amount_of(object));
    });
    for (const Block& object : frozen_) census_.add(object.counter(), Census::frozen, amount_of(object));
}

void ManagedHeap::apply_accepted() {
    if (!std::exchange(has_accepted_, false)) return;
    // The table goes first, so that a new object evicts a dead one at its address and not the reverse.
    table_.apply(accepted_, generations_after_);
    drain_logs(&accepted_);
    counts_.finish_collection(accepted_.is_full(), accepted_.figures);
    is_census_due_ = accepted_.is_full();
    accepted_.clear();
}

void ManagedHeap::cut_logs() {
    logs_cut_ = logs_.last();
    for (uint32_t index = 1; index <= logs_cut_; index++) logs_[index].cut();
}

void ManagedHeap::accept(Collection& collection, GenerationMap& after) {
    Locked locked(lock_);
    apply_accepted();
    if (!collection.is_full()) take_due_census();
    accepted_.take(collection);
    generations_after_.swap(after);
    cut_logs();
    has_accepted_ = true;
}

void ManagedHeap::settle_logs() {
    // A collection in this pause has taken all that they hold, and need not be waited for.
    uint32_t index = logs_.last();
    while (index && !logs_[index].has_grown_since_cut()) index--;
    if (!index) return;
    Locked locked(lock_);
    apply_accepted();
    take_due_census();
    cut_logs();
    drain_logs(nullptr);
}

void ManagedHeap::catch_up() {
    Locked locked(lock_);
    apply_accepted();
}

void ManagedHeap::restart_peaks() {
    Locked locked(lock_);
    apply_accepted();
    counts_.restart_peaks();
}

void ManagedHeap::report(Changes& changes) {
    Locked locked(lock_);
    apply_accepted();
    take_due_census();
    count_logs();
    counts_.report(changes);
    census_.report(changes);
}

}  // namespace mxt

// Totals for the native heap. A thread adds only to tallies of its own, also when it frees another
// thread's block, so counting takes no lock and no atomic instruction. The writer sums them by counter.
#pragma once

#include "profiler_native/model/block.h"
#include "profiler_native/model/measures.h"
#include "shadowstack/base/fence.h"

namespace mxt {

// Written by one thread and read by the writer.
class SharedAmount {
public:
    Amount get() const { return {count_.load(relaxed), bytes_.load(relaxed)}; }
    void set(Amount amount) {
        count_.store(amount.count, relaxed);
        bytes_.store(amount.bytes, relaxed);
    }
    void add(Amount amount) {
        amount += get();
        set(amount);
    }

private:
    std::atomic<int64_t> count_;
    std::atomic<int64_t> bytes_;
};

// With the interner's links, two whole cache lines.
struct Tally {
    SharedAmount live;
    SharedAmount allocated;
    SharedAmount temporary;
    std::atomic<int64_t> birth_sum;
    std::atomic<uint32_t> peak_number;  // `at_peak` is valid for this peak; for a later one, `live` is.
    uint32_t sample_interval;
    SharedAmount own_peak;
    SharedAmount at_peak;
    SharedAmount finalized;
    CounterId counter;
    StringId thread;  // Whose allocations the counter holds.
};

// Goes up each time that the heap is larger than ever. Nothing is copied then: a tally saves its share
// just before its next change.
extern std::atomic<uint32_t> native_peak_number;

// One thread's tallies. It starts as zeroed memory and passes on to later threads.
class ThreadTallies {
public:
    // Null when memory is refused.
    Tally* of(CounterId counter) {
        Tally*& recent = recent_[static_cast<uint32_t>(counter) % recent_count];
        return MXT_LIKELY(recent && recent->counter == counter) ? recent : recent = look_up(counter);
    }

    MXT_INLINE void count_allocation(Tally& tally, Amount amount, int64_t born) {
        Amount live = change_live(tally, amount, born);
        fence(release);  // The writer relies on this order.
        tally.allocated.add(amount);
        if (live.bytes > tally.own_peak.get().bytes) tally.own_peak.set(live);
        if (MXT_UNLIKELY((drift_ += amount.bytes) > max_drift_)) publish_drift();
    }

    MXT_INLINE void count_free(Tally& tally, Amount amount, int64_t born, bool temporary) {
        change_live(tally, Amount{} - amount, born);
        if (temporary) tally.temporary.add(amount);
        if (MXT_UNLIKELY((drift_ -= amount.bytes) < -max_drift_)) publish_drift();
    }

private:
    static constexpr uint32_t recent_count = 256;

    MXT_INLINE static Amount change_live(Tally& tally, Amount change, int64_t born) {
        Amount live = tally.live.get();
        uint32_t peak = native_peak_number.load(relaxed);
        if (MXT_UNLIKELY(tally.peak_number.load(relaxed) != peak)) {
            tally.at_peak.set(live);
            tally.peak_number.store(peak, release);
            fence(release);  // Whoever sees the new `live` must see that the old one was saved.
        }
        live += change;
        tally.live.set(live);
        tally.birth_sum.store(tally.birth_sum.load(relaxed) + change.count * born, relaxed);
        return live;
    }

    Tally* look_up(CounterId counter);
    void publish_drift();

    int64_t drift_;  // Net bytes that the heap's shared total has not been told of.
    int64_t max_drift_;
    Tally* recent_[recent_count];
    TrieRoot roots_[256];
};

// For a thread that was refused a tally: a free that went uncounted would look like a leak. Returns false
// only if the system has no memory either.
bool count_free_at_cap(const Block& block);

void report_native_changes(Changes& changes);

// The next peak need only exceed what is live now.
void restart_native_peak();

}  // namespace mxt

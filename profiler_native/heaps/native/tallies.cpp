#include "profiler_native/heaps/native/tallies.h"

#include <algorithm>

#include "profiler_native/model/sampling.h"

namespace mxt {

alignas(64) std::atomic<uint32_t> native_peak_number{0};

namespace {

enum class TallyId : uint32_t {};
Interner<TallyId, Tally, Use::counts> tallies;  // look_up keeps them under the cap.
static_assert(sizeof(Tally) + 2 * sizeof(TrieRoot) == 128);

struct alignas(64) {
    std::atomic<int64_t> live{0};
    std::atomic<int64_t> peak{0};
    std::atomic<int64_t> peak_time{0};
    std::atomic<int64_t> threads{0};
} heap;

SpinLock spare_lock;
ThreadTallies spare_tallies;

void note_size(int64_t live) {
    for (int64_t peak = heap.peak.load(relaxed); live > peak;) {
        if (!heap.peak.compare_exchange_weak(peak, live, relaxed)) continue;
        native_peak_number.fetch_add(1, relaxed);
        heap.peak_time.store(elapsed(), relaxed);
        return;
    }
}

// What the writer knows of a tally.
struct Reported {
    Amount allocated, temporary, freed, finalized, peak, own_peak, births;
};
Slab<Reported, Use::counts> reported;
Slab<uint8_t, Use::counts, 16> tallies_per_counter;  // 2 stands for more.
uint32_t tallies_seen;

void meet_new_tallies() {
    while (tallies_seen < tallies.last() && tallies.is_filled(tallies_seen + 1)) {
        uint8_t* sharers =
            tallies_per_counter.ensure(static_cast<uint32_t>(tallies[TallyId{tallies_seen + 1}].counter));
        if (!sharers || !reported.ensure(tallies_seen + 1)) return;
        if (*sharers < 2) ++*sharers;
        tallies_seen++;
    }
}

void report(const Tally& tally, Reported& known, uint32_t peak_number, Changes& changes) {
    // An allocation is added to `live` first, so a torn reading overstates what is live by one block.
    Amount temporary = tally.temporary.get();
    Amount allocated = tally.allocated.get();
    fence(acquire);
    Amount live = tally.live.get();
    fence(acquire);
    bool saved = tally.peak_number.load(acquire) >= peak_number;
    CounterId counter = tally.counter;
    changes.level(Measure::allocated, counter, allocated, known.allocated);
    changes.level(Measure::temporary, counter, temporary, known.temporary);
    changes.level(Measure::freed, counter, allocated - temporary - live, known.freed);
    changes.level(Measure::finalized, counter, tally.finalized.get(), known.finalized);
    changes.level(Measure::peak, counter, saved ? tally.at_peak.get() : live, known.peak);
    changes.level(Measure::births, counter, {live.count, tally.birth_sum.load(relaxed)}, known.births);
    // One of several tallies sees only a part of the frees, so its own peak means nothing.
    if (tallies_per_counter[static_cast<uint32_t>(counter)] == 1) {
        changes.level(Measure::own_peak, counter, tally.own_peak.get(), known.own_peak);
    }
}

}  // namespace

Tally* ThreadTallies::look_up(CounterId counter) {
    uint64_t hash = mix(static_cast<uint32_t>(counter));
    auto matches = [=](const Tally& known) { return known.counter == counter; };
    bool may_add = this == &spare_tallies || fits(sizeof(Tally), Use::tables);
    TallyId id = !may_add ? tallies.find(roots_[hash >> 56], hash << 8, matches)
                          : tallies.intern(roots_[hash >> 56], hash << 8, matches, [=](Tally& fresh) {
                                const Context& context = contexts[counters[counter].key.context];
                                fresh.counter = counter;
                                fresh.sample_interval = context.sample_interval;
                                fresh.thread = context.thread;
                            });
    return id == TallyId{} ? nullptr : &tallies[id];
}

// All threads together may hide 0.4% of the peak, or 256 KiB, which bounds the error of the peak.
void ThreadTallies::publish_drift() {
    if (max_drift_ == 0) heap.threads.fetch_add(1, relaxed);
    int64_t live = heap.live.fetch_add(drift_, relaxed) + drift_;
    if (drift_ > 0) note_size(live);
    drift_ = 0;
    int64_t allowance = std::max<int64_t>(heap.peak.load(relaxed) / 256, 256 << 10);
    max_drift_ = 1 + allowance / std::max<int64_t>(heap.threads.load(relaxed), 32);
}

bool count_free_at_cap(const Block& block) {
    Locked locked(spare_lock);
    Tally* tally = spare_tallies.of(block.counter());
    if (tally)
        spare_tallies.count_free(*tally, weight(block.size(), tally->sample_interval), block.born(), false);
    return tally;
}

void report_native_changes(Changes& changes) {
    meet_new_tallies();
    int64_t live = 0;
    for (uint32_t index = 1; index <= tallies_seen; index++) live += tallies[TallyId{index}].live.get().bytes;
    // The sum includes what the threads have not published, but took a while; trust it only where they agree.
    int64_t drift = live - heap.live.load(relaxed);
    if (drift <= std::max<int64_t>(live / 256, 256 << 10)) note_size(live);
    uint32_t peak_number = native_peak_number.load(relaxed);
    for (uint32_t index = 1; index <= tallies_seen; index++) {
        report(tallies[TallyId{index}], reported[index], peak_number, changes);
    }
    changes.gauge("time.native_peak", heap.peak_time.load(relaxed));
}

void restart_native_peak() {
    heap.peak.store(0, relaxed);
    note_size(heap.live.load(relaxed));
}

}  // namespace mxt

// What the model tests share: seeded choices, counters, and a reader of what a heap reports.
#pragma once

#include <map>
#include <random>
#include <vector>

#include "profiler_native/model/measures.h"
#include "shadowstack/tests/check.h"

namespace mxt {

class Dice {
public:
    explicit Dice(uint64_t seed) : engine_(seed) {}
    uint64_t below(uint64_t limit) { return engine_() % limit; }
    bool one_in(uint64_t count) { return below(count) == 0; }

private:
    std::mt19937_64 engine_;
};

inline CounterId numbered_counter(Heap heap, uint32_t number) {
    return counter_of({{}, number, context_of({}), heap, 0});
}

// Adds up moments as a reader of the file does: one that is not committed is replaced by the next.
class Ledger final : public Changes {
public:
    void start_moment(bool is_committed) {
        if (!commits) totals_ = committed_;
        committed_ = totals_;
        commits = is_committed;
    }

    Amount of(Measure measure, CounterId counter) { return totals_[{measure, counter}]; }
    Amount live(CounterId counter) {
        return of(Measure::allocated, counter) - of(Measure::temporary, counter) -
               of(Measure::freed, counter);
    }

    void add(Measure measure, CounterId counter, Amount change) override {
        totals_[{measure, counter}] += change;
    }
    void gauge(const char*, int64_t) override {}
    void census(uint32_t, int, Amount) override {}
    void failure(const Failure&) override {}
    void gc(const GcRecord& gc) override { gcs.push_back(gc); }
    void gc_total(const GcTotal& total) override { gc_totals.push_back(total); }
    void gc_pauses(int, int64_t at_least, int64_t count) override { pauses[at_least] += count; }

    // These hold all that was reported, committed or not.
    std::vector<GcRecord> gcs;
    std::vector<GcTotal> gc_totals;
    std::map<int64_t, int64_t> pauses;

private:
    std::map<std::pair<Measure, CounterId>, Amount> totals_, committed_;
};

#define CHECK_AMOUNT(left, right) \
    (CHECK_EQ((left).count, (right).count), CHECK_EQ((left).bytes, (right).bytes))

}  // namespace mxt

#include "profiler_native/heaps/managed/gc_log.h"

#include "profiler_native/tests/ledger.h"

using namespace mxt;

namespace {

GcRecord gc_with(int64_t pause, uint8_t generation = 0, uint32_t caller = 0) {
    return {{CounterId{caller}, generation, 0, Escalation::none, 0}, 0, 0, pause, {}};
}

Ledger read(GcLog& log, bool commits = true) {
    Ledger ledger;
    ledger.start_moment(commits);
    log.report(ledger);
    return ledger;
}

}  // namespace

TEST(a_million_gcs_take_few_rows_and_keep_their_totals_and_their_longest) {
    GcLog log;
    for (int64_t number = 0; number < GcLog::listed_in_full; number++) log.add(gc_with(100));
    CHECK_EQ(read(log).gcs.size(), size_t{GcLog::listed_in_full});

    Dice dice(1);
    int64_t pause = 0, count = 0;
    for (int number = 0; number < 1000000; number++) {
        int64_t length = number == 500000 ? 9000000 : static_cast<int64_t>(dice.below(100000));
        log.add(gc_with(length, static_cast<uint8_t>(dice.below(3))));
        pause += length;
    }
    Ledger moment = read(log);
    CHECK_EQ(moment.gc_totals.size(), size_t{3});
    CHECK_EQ(moment.gcs.size(), GcLog::listed_in_a_moment);
    CHECK(moment.pauses.size() < 250);
    for (const GcTotal& total : moment.gc_totals) pause -= total.pause;
    for (auto [at_least, pauses] : moment.pauses) count += pauses;
    CHECK_EQ(pause, 0);
    CHECK_EQ(count, 1000000);
    int64_t longest = 0;
    for (const GcRecord& gc : moment.gcs) longest = std::max(longest, gc.pause);
    CHECK_EQ(longest, 9000000);
}

TEST(a_pause_is_rounded_down_by_less_than_a_sixteenth) {
    GcLog log;
    for (int64_t pause = 0; pause < 100000000; pause += pause / 7 + 1) {
        log.add(gc_with(pause));
        int64_t rounded = read(log).pauses.begin()->first;
        CHECK(rounded <= pause && pause - rounded <= pause / 16);
    }
}

TEST(a_moment_that_is_not_committed_is_reported_again) {
    GcLog log;
    log.add(gc_with(5));
    CHECK_EQ(read(log, false).gc_totals.size(), size_t{1});
    CHECK_EQ(read(log).pauses[5], 1);
    Ledger next = read(log);
    CHECK(next.gcs.empty() && next.gc_totals.empty() && next.pauses.empty());
}

TEST(callers_past_the_limit_are_counted_without_their_stacks) {
    GcLog log;
    for (uint32_t caller = 1; caller <= 5000; caller++) log.add(gc_with(1, 2, caller));
    Ledger moment = read(log);
    int64_t count = 0;
    for (const GcTotal& total : moment.gc_totals) count += total.count;
    CHECK_EQ(count, 5000);
    CHECK(moment.gc_totals.size() < 2000);
}

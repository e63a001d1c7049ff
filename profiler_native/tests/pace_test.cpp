#include "profiler_native/format/pace.h"

#include "shadowstack/tests/check.h"

namespace {

constexpr int64_t second = 1000000, hour = 3600 * second, day = 24 * hour;
constexpr uint64_t cap = 1 << 30;

struct Run {
    uint64_t length;
    int64_t moments = 0;
    int64_t longest_gap = 0;
};

// Four ticks a second, each of which would add `moment_bytes`.
Run simulate(int64_t duration, uint64_t moment_bytes, uint64_t definitions) {
    mxt::Pace pace(cap);
    Run run{definitions};
    for (int64_t now = 0, last = 0; now < duration; now += second / 4) {
        run.longest_gap = std::max(run.longest_gap, now - last);
        if (!pace.commits(now, run.length, definitions)) continue;
        run.length += moment_bytes;
        run.moments++;
        last = now;
    }
    return run;
}

}  // namespace

TEST(a_short_run_keeps_every_tick) { CHECK_EQ(simulate(60 * second, 2000, 50000).moments, 240); }

TEST(a_quiet_day_keeps_a_few_thousand_moments) {
    Run run = simulate(day, 200, 50000);
    CHECK(run.moments > 5000 && run.moments < 7000);
    CHECK(run.longest_gap < 90 * second);
}

TEST(a_busy_day_leaves_a_third_of_the_cap) {
    Run run = simulate(day, 2 << 20, 1 << 20);
    CHECK(run.length > cap / 2 && run.length < cap / 3 * 2);
    CHECK(run.longest_gap < hour / 3);
}

TEST(a_busy_month_stays_under_the_cap) { CHECK(simulate(30 * day, 2 << 20, cap / 2).length < cap); }

TEST(many_definitions_do_not_cost_the_timeline) {
    CHECK_EQ(simulate(60 * second, 2000, 50 << 20).moments, 240);
}

#include "profiler_native/heaps/managed/handle_samples.h"

#include <cmath>

#include "shadowstack/tests/check.h"

using namespace mxt;

namespace {

HandleSamples samples;
constexpr CounterId leaker{1}, borrower{2};

void make(uintptr_t slot, CounterId creator, HandleKind kind = HandleKind::weak) {
    uintptr_t handle = (slot + 1) * sizeof(void*);
    if (uint32_t weight = samples.draw(handle, kind)) samples.add({handle, creator, weight, 0, kind, false});
}

int64_t estimate(CounterId creator) {
    OwnedVector<HandleSample> stock;
    samples.take_stock(stock);
    int64_t sum = 0;
    for (const HandleSample& sample : stock) sum += sample.creator == creator ? sample.weight : 0;
    return sum;
}

}  // namespace

TEST(a_few_handles_are_exact_beside_many_of_another_kind) {
    samples.clear();
    for (uintptr_t slot = 0; slot < 200; slot++) {
        for (int round = 0; round < 1000; round++) make(1000, borrower);
        make(slot, leaker, HandleKind::pinned);
    }
    CHECK_EQ(estimate(leaker), 200);
}

TEST(a_long_leak_keeps_its_estimate_and_a_reused_handle_changes_its_creator) {
    constexpr uintptr_t count = 2000000, per_moment = 2000;
    samples.clear();
    for (uintptr_t slot = 0; slot < count; slot++) {
        make(slot, borrower);
        make(slot, leaker);
        if (slot % per_moment == 0) estimate(leaker);
    }
    CHECK(std::abs(static_cast<double>(estimate(leaker)) / count - 1) < 0.15);
    CHECK_EQ(estimate(borrower), 0);
}

TEST(a_sample_is_not_removed_for_an_earlier_one_at_its_address) {
    samples.clear();
    OwnedVector<HandleSample> stock;
    make(0, borrower);
    samples.take_stock(stock);
    make(0, leaker);
    samples.remove(stock[0].handle, stock[0].serial);
    CHECK_EQ(estimate(leaker), 1);
}

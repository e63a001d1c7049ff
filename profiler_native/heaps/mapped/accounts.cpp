#include "profiler_native/heaps/mapped/accounts.h"

#include "profiler_native/model/block.h"
#include "profiler_native/model/losses.h"

namespace mxt {
namespace {

Amount whole(const Range& range) { return {1, static_cast<int64_t>(range.end - range.start)}; }

}  // namespace

AccountId Accounts::of(CounterId counter) {
    if (counter == CounterId{}) return {};
    AccountId* known = of_counter_.ensure(static_cast<uint32_t>(counter));
    if (known && *known != AccountId{}) return *known;
    uint32_t index = known ? accounts_.add() : 0;
    if (!index) {
        count_loss(Loss::blocks_past_memory_cap);
        return {};
    }
    accounts_[index].counter = counter;
    return *known = AccountId{index};
}

void Accounts::change(const Range& range, Amount Figures::* figure, Amount amount) {
    if (!range.in_use || range.account == AccountId{}) return;
    Account& account = accounts_[static_cast<uint32_t>(range.account)];
    Amount before = account.live();
    if (account.peak_number != peak_number_) account.now.peak = before;
    account.peak_number = peak_number_;
    account.now.*figure += amount;
    Amount grown = account.live() - before;
    account.now.births += {grown.count, grown.count * Birth::milliseconds(range.born)};
    if (account.live().bytes > account.now.own_peak.bytes) account.now.own_peak = account.live();
    if ((live_ += grown.bytes) > peak_) restart_peak();
}

void Accounts::allocate(const Range& range) { change(range, &Figures::allocated, whole(range)); }
void Accounts::release(const Range& range) { change(range, &Figures::freed, whole(range)); }
void Accounts::add_piece(const Range& range) { change(range, &Figures::freed, {-1, 0}); }

void Accounts::restart_peak() {
    peak_ = live_;
    peak_time_ = elapsed();
    peak_number_++;
}

void Accounts::clear_resident() {
    for (uint32_t index = 1; index <= accounts_.last(); index++) accounts_[index].now.resident = {};
}

void Accounts::add_resident(AccountId account, int64_t bytes) {
    if (account != AccountId{}) accounts_[static_cast<uint32_t>(account)].now.resident += {1, bytes};
}

void Accounts::report(Changes& changes) {
    for (uint32_t index = 1; index <= accounts_.last(); index++) {
        auto& [counter, peak_number, now, committed] = accounts_[index];
        Amount peak = peak_number == peak_number_ ? now.peak : accounts_[index].live();
        changes.level(Measure::allocated, counter, now.allocated, committed.allocated);
        changes.level(Measure::freed, counter, now.freed, committed.freed);
        changes.level(Measure::peak, counter, peak, committed.peak);
        changes.level(Measure::own_peak, counter, now.own_peak, committed.own_peak);
        changes.level(Measure::births, counter, now.births, committed.births);
        changes.level(Measure::resident, counter, now.resident, committed.resident);
    }
    changes.gauge("time.mapped_peak", peak_time_);
}

}  // namespace mxt

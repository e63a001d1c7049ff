// The mapped heap's totals: one account for each counter. The holder of that heap's lock uses them.
#pragma once

#include "profiler_native/heaps/mapped/range_table.h"
#include "profiler_native/model/measures.h"

namespace mxt {

class Accounts {
public:
    // 0, which counts nothing, for counter 0 and when memory is refused.
    AccountId of(CounterId counter);

    void allocate(const Range& range);
    void release(const Range& range);
    // A range has been cut in two. Each half is a live block, so one free less has happened.
    void add_piece(const Range& range);

    void restart_peak();
    void report(Changes& changes);

    // Only the writer calls these two, and needs no lock for them.
    void clear_resident();
    void add_resident(AccountId account, int64_t bytes);

private:
    struct Figures {
        Amount allocated, freed, peak, own_peak, births, resident;
    };
    struct Account {
        CounterId counter;
        uint32_t peak_number;  // `now.peak` is valid for this peak; for a later one, what is live is.
        Figures now;
        Figures committed;

        Amount live() const { return now.allocated - now.freed; }
    };

    void change(const Range& range, Amount Figures::* figure, Amount amount);

    Slab<Account, Use::stacks, 8, 20> accounts_;
    Slab<AccountId, Use::stacks, 14> of_counter_;
    int64_t live_ = 0;
    int64_t peak_ = 0;
    int64_t peak_time_ = 0;
    uint32_t peak_number_ = 0;
};

}  // namespace mxt

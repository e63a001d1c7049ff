// The survivors of a full collection by type and generation.
#pragma once

#include "profiler_native/model/measures.h"

namespace mxt {

class Census {
public:
    static constexpr int frozen = 5;

    void restart() {
        for (Row& row : rows_) row = {};
        is_new_ = true;
    }

    void add(CounterId counter, int generation, Amount amount) {
        if (counter == CounterId{} || generation > frozen) return;
        uint32_t type = counters[counter].key.detail;
        if (type >= rows_.size() && !rows_.resize(type + 1)) return;
        // What lies outside the known ranges was allocated since the runtime listed them.
        rows_[type].by_generation[generation < 0 ? 0 : generation] += amount;
    }

    void report(Changes& changes) {
        if (!is_new_) return;
        for (uint32_t type = 0; type < rows_.size(); type++) {
            for (int generation = 0; generation <= frozen; generation++) {
                Amount amount = rows_[type].by_generation[generation];
                if (!amount.is_zero()) changes.census(type, generation, amount);
            }
        }
        is_new_ = !changes.commits;
    }

private:
    struct Row {
        Amount by_generation[frozen + 1];
    };

    OwnedVector<Row> rows_;
    bool is_new_ = false;
};

}  // namespace mxt

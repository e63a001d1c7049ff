#include "profiler_native/heaps/managed/gc_log.h"

#include <algorithm>

#include "profiler_native/model/losses.h"

namespace mxt {
namespace {

constexpr size_t most_totals_with_callers = 1024;

// A pause is rounded down to its five leading bits, which is by less than 6%.
constexpr unsigned steps_per_doubling = 16;

size_t step_of(int64_t pause) {
    size_t shift = 0;
    while (pause >> shift >= 2 * steps_per_doubling) shift++;
    return shift * steps_per_doubling + static_cast<size_t>(pause >> shift);
}

int64_t pause_at(size_t step) {
    size_t shift = std::max<size_t>(step / steps_per_doubling, 1) - 1;
    return static_cast<int64_t>(step - shift * steps_per_doubling) << shift;
}

}  // namespace

void GcLog::add(const GcRecord& gc) {
    Locked locked(lock_);
    add_to_totals(gc.kind, gc.pause);
    add_to_list(gc);
    if (gc.kind.flags & GcKind::forced_by_recorder) return;
    size_t step = step_of(gc.pause);
    auto& counts = pauses_by_length_[std::min<int>(gc.kind.generation, generations - 1)];
    if (step < counts.size() || counts.resize(step + 1)) counts[step]++;
}

void GcLog::add_to_totals(GcKind kind, int64_t pause) {
    auto find = [&] {
        return std::find_if(totals_.begin(), totals_.end(),
                            [&](const GcTotal& known) { return known.kind == kind; });
    };
    GcTotal* total = find();
    if (total == totals_.end() && kind.caller != CounterId{} && totals_.size() >= most_totals_with_callers) {
        count_loss(Loss::callers_of_gcs);
        kind.caller = {};
        total = find();
    }
    if (total == totals_.end()) {
        if (!totals_.push({kind, 0, 0, 0})) return count_loss(Loss::collections_not_followed);
        total = &totals_.back();
    }
    total->count++;
    total->pause += pause;
    total->longest = std::max(total->longest, pause);
}

void GcLog::add_to_list(const GcRecord& gc) {
    if (seen_++ < listed_in_full) {
        first_.push(gc);
    } else if (longest_.size() < listed_in_a_moment) {
        longest_.push(gc);
    } else {
        auto is_shorter = [](const GcRecord& one, const GcRecord& other) { return one.pause < other.pause; };
        GcRecord* shortest = std::min_element(longest_.begin(), longest_.end(), is_shorter);
        if (is_shorter(*shortest, gc)) *shortest = gc;
    }
}

void GcLog::report(Changes& changes) {
    Locked locked(lock_);
    for (const GcTotal& total : totals_) changes.gc_total(total);
    for (const GcRecord& gc : first_) changes.gc(gc);
    for (const GcRecord& gc : longest_) changes.gc(gc);
    for (int generation = 0; generation < generations; generation++) {
        auto& counts = pauses_by_length_[generation];
        for (size_t step = 0; step < counts.size(); step++) {
            if (counts[step]) changes.gc_pauses(generation, pause_at(step), counts[step]);
            if (changes.commits) counts[step] = 0;
        }
    }
    if (!changes.commits) return;
    totals_.clear();
    first_.clear();
    longest_.clear();
}

}  // namespace mxt

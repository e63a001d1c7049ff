#include "profiler_native/coreclr/creator_counts.h"

#include <algorithm>

#include "profiler_native/model/sampling.h"

namespace mxt {

void CreatorCounts::add(Measure measure, CounterId creator, int64_t count) {
    if (creator == CounterId{}) return;
    ContextId context = counters[creator].key.context;
    if (context != ContextId{} && contexts[context].sample_interval) count *= count_scale;
    if (!added_.empty() && added_.back().key() == std::pair(measure, creator)) {
        added_.back().count += count;
    } else {
        added_.push({measure, creator, count});
    }
}

void CreatorCounts::add_up(Vector<Entry>& entries) {
    std::sort(entries.begin(), entries.end(), [](auto& one, auto& other) { return one.key() < other.key(); });
    size_t kept = 0;
    for (const Entry& entry : entries) {
        if (kept && entries[kept - 1].key() == entry.key()) {
            entries[kept - 1].count += entry.count;
        } else {
            entries[kept++] = entry;
        }
    }
    entries.shorten(kept);
}

void CreatorCounts::report(Changes& changes) {
    add_up(added_);
    differences_.clear();
    if (differences_.reserve(added_.size() + committed_.size())) {
        for (const Entry& now : added_) differences_.push_reserved(now);
        for (const Entry& old : committed_)
            differences_.push_reserved({old.measure, old.creator, -old.count});
        add_up(differences_);
        for (const Entry& change : differences_) {
            if (change.count) changes.add(change.measure, change.creator, {change.count, 0});
        }
        if (changes.commits) committed_.swap(added_);
    }
    added_.clear();
}

}  // namespace mxt

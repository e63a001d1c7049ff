#include "profiler_native/heaps/mapped/range_table.h"

namespace mxt {

Range* RangeTable::first_after(uintptr_t address) const {
    Range* found = nullptr;
    for (uint32_t index = root_; index;) {
        Entry& entry = entries_[index];
        if (entry.range.end > address) found = &entry.range;
        index = entry.range.end > address ? entry.left : entry.right;
    }
    return found;
}

bool RangeTable::insert(const Range& range) {
    uint32_t fresh = unused_ ? unused_ : entries_.add();
    if (!fresh) return false;
    Entry& added = entries_[fresh];
    if (unused_) unused_ = added.left;
    added.range = range;

    uint32_t* link = &root_;
    while (*link && priority(*link) > priority(fresh)) {
        Entry& entry = entries_[*link];
        link = range.start < entry.range.start ? &entry.left : &entry.right;
    }
    // What hung there is divided between the new entry's two sides.
    uint32_t* lower = &added.left;
    uint32_t* higher = &added.right;
    for (uint32_t index = *link; index;) {
        Entry& entry = entries_[index];
        bool is_lower = entry.range.start < range.start;
        uint32_t*& side = is_lower ? lower : higher;
        *side = index;
        side = is_lower ? &entry.right : &entry.left;
        index = *side;
    }
    *lower = *higher = 0;
    *link = fresh;
    return true;
}

void RangeTable::erase(uintptr_t start) {
    uint32_t* link = &root_;
    while (entries_[*link].range.start != start) {
        Entry& entry = entries_[*link];
        link = start < entry.range.start ? &entry.left : &entry.right;
    }
    uint32_t gone = *link;
    uint32_t lower = entries_[gone].left;
    uint32_t higher = entries_[gone].right;
    while (lower && higher) {
        bool lower_leads = priority(lower) > priority(higher);
        uint32_t& side = lower_leads ? lower : higher;
        *link = side;
        link = lower_leads ? &entries_[side].right : &entries_[side].left;
        side = *link;
    }
    *link = lower ? lower : higher;
    entries_[gone].left = unused_;
    unused_ = gone;
}

}  // namespace mxt

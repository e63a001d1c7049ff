#include "profiler_native/heaps/managed/collection.h"

#include <algorithm>

#include "profiler_native/heaps/managed/sort_runs.h"

namespace mxt {
namespace {

template <class Range>
void sort_by_start(Range* begin, Range* end) {
    sort_runs(begin, end, [](const Range& range) { return range.start; });
}

// The first range that ends after `address`.
template <class Range>
Range* first_ending_after(Range* begin, Range* end, uint64_t address) {
    return std::partition_point(begin, end, [=](const Range& range) { return range.end <= address; });
}

}  // namespace

void GenerationMap::add(const GenerationRange& range) {
    if (range.end > range.start) ranges_.push(range);
}

void GenerationMap::sort() {
    sort_by_start(ranges_.begin(), ranges_.end());
    // With segments, a generation's reserve runs on into the younger ones.
    for (size_t index = 1; index < ranges_.size(); index++) {
        ranges_[index - 1].end = std::min(ranges_[index - 1].end, ranges_[index].start);
    }
}

void GenerationMap::drop_older_than(int generation) {
    auto is_older = [=](const GenerationRange& range) { return range.generation > generation; };
    ranges_.shorten(
        static_cast<size_t>(std::remove_if(ranges_.begin(), ranges_.end(), is_older) - ranges_.begin()));
}

GenerationMap::Span GenerationMap::span_at(uint64_t address) const {
    const GenerationRange* range = first_ending_after(ranges_.begin(), ranges_.end(), address);
    if (range != ranges_.end() && range->start <= address)
        return {range->start, range->end, range->generation};
    return {range == ranges_.begin() ? 0 : range[-1].end, range == ranges_.end() ? UINT64_MAX : range->start,
            -1};
}

void Collection::add_survivors(uint64_t start, uint64_t length, uint64_t destination) {
    complete_ &= survivors_.push({start, start + length, static_cast<int64_t>(destination - start)});
}

bool Collection::close(int depth) {
    depth_ = depth;
    cursor_ = 0;
    span_ = {};
    is_sorted_ = false;
    // One fate then covers all the regions between two condemned ones, however large the heap.
    generations.drop_older_than(depth);
    return complete_;
}

void Collection::take(Collection& other) {
    generations.swap(other.generations);
    survivors_.swap(other.survivors_);
    figures = other.figures;
    close(other.depth_);
}

void Collection::clear() {
    // A full collection's ranges can take many megabytes that the usual ones do not need.
    if (survivors_.size() > 65536) survivors_.free();
    survivors_.clear();
    figures = {};
    complete_ = true;
}

Collection::Fate Collection::fate_at(uint64_t address) {
    if (MXT_UNLIKELY(!is_sorted_)) sort_by_start(survivors_.begin(), survivors_.end());
    is_sorted_ = true;
    // Addresses mostly ascend, so the answer is usually at the last range or the one after it.
    Survivors* begin = survivors_.begin();
    Survivors* end = survivors_.end();
    Survivors* range = begin + cursor_;
    if (range != end && range->end <= address) range++;
    if ((range != end && range->end <= address) || (range != begin && range[-1].end > address)) {
        range = first_ending_after(begin, end, address);
    }
    cursor_ = static_cast<size_t>(range - begin);
    if (range != end && range->start <= address)
        return {range->start, range->end, Fate::survives, range->distance};

    if (address - span_.start >= span_.end - span_.start) span_ = generations.span_at(address);
    return {std::max(span_.start, range == begin ? 0 : range[-1].end),
            std::min(span_.end, range == end ? UINT64_MAX : range->start),
            is_full() || span_.generation >= 0 ? Fate::dies : Fate::spared, 0};
}

}  // namespace mxt

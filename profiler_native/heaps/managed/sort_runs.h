// Sorting for what the collector produces: long ascending runs, one per region or allocation context.
#pragma once

#include <algorithm>

#include "shadowstack/base/vector.h"

namespace mxt {

// Takes time in proportion to the items, plus a logarithm for each switch between runs. One caller at a time.
template <class T, class Key>
void sort_runs(T* begin, T* end, Key key) {
    struct Run {
        T* next;
        T* end;
    };
    static Vector<Run> runs;
    static Vector<T> sorted;
    auto earlier = [&](const T& left, const T& right) { return key(left) < key(right); };
    auto starts_later = [&](const Run& left, const Run& right) { return earlier(*right.next, *left.next); };

    runs.clear();
    bool has_memory = true;
    for (T* start = begin; start != end && has_memory;) {
        T* stop = std::is_sorted_until(start, end, earlier);
        has_memory = runs.push({start, stop});
        start = stop;
    }
    if (has_memory && runs.size() < 2) return;
    if (!has_memory || !sorted.resize(static_cast<size_t>(end - begin)))
        return std::sort(begin, end, earlier);

    T* output = sorted.begin();
    Run* heap_end = runs.end();
    std::make_heap(runs.begin(), heap_end, starts_later);
    while (heap_end != runs.begin()) {
        std::pop_heap(runs.begin(), heap_end, starts_later);
        Run& run = heap_end[-1];
        uint64_t limit = &run == runs.begin() ? UINT64_MAX : key(*runs[0].next);
        while (run.next != run.end && key(*run.next) <= limit) *output++ = *run.next++;
        if (run.next == run.end) {
            heap_end--;
        } else {
            std::push_heap(runs.begin(), heap_end, starts_later);
        }
    }
    std::copy(sorted.begin(), sorted.end(), begin);
    if (sorted.size() > 65536) sorted.free();
}

}  // namespace mxt

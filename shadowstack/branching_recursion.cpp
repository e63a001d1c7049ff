#include "shadowstack/branching_recursion.h"

#include <algorithm>
#include <iterator>

namespace mxt {
namespace {

// The sites come innermost first. A method's innermost call is not a recursive one, and keeps its line.
void drop_lines_of_recursive_calls(const Site** sites, const Site** end) {
    for (const Site** innermost = sites; innermost != end; innermost++) {
        auto is_same_method = [=](const Site* site) { return site->method == (*innermost)->method; };
        const Site** first = std::find_if(innermost + 1, end, is_same_method);
        bool branches = first != end && std::any_of(first, end, [&](const Site* site) {
                            return is_same_method(site) && site->shown() != (*first)->shown();
                        });
        if (!branches) continue;

        // The oldest frame wins, so that threads that race still come to share one.
        FrameId shared = lineless_frame((*first)->address);
        if (frames[shared].is_marker()) return;
        for (const Site** site = first; site != end; site++) {
            if (is_same_method(*site) && frames[(*site)->shown()].is_lineless)
                shared = std::min(shared, (*site)->shown());
        }
        for (const Site** site = first; site != end; site++) {
            if (is_same_method(*site)) (*site)->stand_in.store(shared, release);
        }
    }
}

}  // namespace

void BranchingRecursion::review_new_stack(const LastWalk& walk, Stepper& stepper) {
    constexpr uint32_t nodes_per_review = 32, most_variants = 32;
    newest_old_node_ = nodes.last() + nodes_per_review;

    const Site* sites[48];
    const Site** end = sites;
    uint64_t hash = 0;
    for (uint32_t index = walk.size(); index-- && end != std::end(sites);) {
        const Site* site = stepper.site_for(walk[index].registers.pc, walk.size() - 1 - index);
        if (!site->method) continue;
        *end++ = site;
        hash = mix(hash + site->method);
    }
    Sequence& sequence = sequences_[hash >> (64 - sequence_bits)];
    auto check = static_cast<uint32_t>(hash >> 24);
    if (sequence.hash != check) sequence = {check, 0};
    if (++sequence.variants > most_variants) drop_lines_of_recursive_calls(sites, end);
}

}  // namespace mxt

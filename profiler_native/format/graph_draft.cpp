#include "profiler_native/format/graph_draft.h"

#include <algorithm>

namespace mxt {

// The rest of the trace matters more. Graphs share half of the cap, and none takes over half of what is free.
int GraphDraft::add(const Blocks& blocks) {
    uint64_t start = file_.committed_length();
    uint64_t room = std::min(file_cap_ / 2 - bytes_kept_, (file_cap_ - start) / 2);
    int error = file_.add_draft(blocks, start + room);
    if (error) drop();
    return error;
}

void GraphDraft::drop() {
    if (is_open_) file_.drop_draft();
    is_open_ = false;
}

int GraphDraft::take(GraphStep step, const Blocks* blocks) {
    if (step == GraphStep::open) {
        file_.drop_draft();
        is_open_ = true;
        return is_declared_ ? 0 : add(*blocks);
    }
    if (step == GraphStep::drop) drop();
    if (!is_open_) return ECANCELED;
    if (step == GraphStep::add) return add(*blocks);
    uint64_t start = file_.committed_length();
    int error = file_.commit_draft();
    bytes_kept_ += file_.committed_length() - start;
    is_declared_ = true;
    is_open_ = false;
    return error;
}

}  // namespace mxt

// The writer's side of a heap graph. Its blocks lie after the committed length until all have come, so a
// graph that turns out too large gives its room back.
#pragma once

#include "profiler_native/format/trace_file.h"

namespace mxt {

enum class GraphStep { none, open, add, keep, drop };

class GraphDraft {
public:
    explicit GraphDraft(TraceFile& file) : file_(file) {}

    // Returns an errno value, or 0. To open, `blocks` are the tables' declarations.
    int take(GraphStep step, const Blocks* blocks);

    // Nothing else may be written while it is open.
    bool is_open() const { return is_open_; }
    void drop();

private:
    int add(const Blocks& blocks);

    TraceFile& file_;
    bool is_open_ = false;
    bool is_declared_ = false;
    uint64_t bytes_kept_ = 0;
};

}  // namespace mxt

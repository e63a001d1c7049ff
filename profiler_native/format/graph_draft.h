// The writer's side of a heap graph. Its blocks lie after the committed length until all have come, so a
// graph that turns out too large gives its room back.
#pragma once

#include "profiler_native/format/trace_file.h"

namespace mxt {

enum class GraphStep { none, open, add, keep, drop };

// Where a graph's blocks go.
class GraphSink {
public:
    // Returns an errno value, or 0. A moment that is written meanwhile drops the graph.
    virtual int write_graph(GraphStep step, const Blocks* blocks = nullptr) = 0;

protected:
    ~GraphSink() = default;
};

class GraphDraft {
public:
    GraphDraft(TraceFile& file, uint64_t file_cap) : file_(file), file_cap_(file_cap) {}

    // Returns an errno value, or 0. To open, `blocks` are the tables' declarations.
    int take(GraphStep step, const Blocks* blocks);

    // Nothing else may be written while it is open.
    bool is_open() const { return is_open_; }
    void drop();

private:
    int add(const Blocks& blocks);

    TraceFile& file_;
    const uint64_t file_cap_;
    bool is_open_ = false;
    bool is_declared_ = false;
    uint64_t bytes_kept_ = 0;
};

}  // namespace mxt

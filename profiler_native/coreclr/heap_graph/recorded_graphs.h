// The heap graphs that go into a recording's trace.
#pragma once

#include "profiler_native/coreclr/heap_graph/heap_graph.h"
#include "profiler_native/format/graph_draft.h"
#include "profiler_native/model/options.h"

namespace mxt {

enum class GcOccasion { dump, snapshot, stop, exit, detach };

class RecordedGraphs final : GraphReceiver {
public:
    RecordedGraphs(const Options& options, GraphSink& sink) : options_(options), sink_(sink) {}

    // Forces a full GC, with a graph if the options want one on this occasion.
    ForcedGc::Outcome collect(GcOccasion occasion, ForcedGc& gc, ObjectTracker& objects);

private:
    bool open(const Blocks& declarations) override;
    void add_notice(const char* code, const char* text) override;
    bool take(const Blocks& blocks) override;
    bool close(bool is_whole) override;
    bool write(GraphStep step, const Blocks& blocks);

    const Options& options_;
    GraphSink& sink_;
    Blocks lent_;                  // The writer reads these, so they outlast the graph.
    bool is_writer_late_ = false;  // It did not answer in time, and may yet read them.
    uint64_t unchecked_bytes_ = 0;
};

}  // namespace mxt

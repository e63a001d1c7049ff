// The tables of a heap graph. The collector fills them, and hands their blocks to the writer as it goes.
#pragma once

#include "profiler_native/format/graph_draft.h"

namespace mxt {

class GraphTables {
public:
    GraphTables();

    // Returns false if the trace can take no graph.
    bool open(GraphSink& sink);

    // False once the graph has been given up, and there is no point in adding rows.
    bool is_open() const { return is_open_; }

    void send_full_blocks() {
        if (MXT_UNLIKELY(!output_.changes.empty())) send();
    }

    // Returns whether the graph is now in the trace. If not, it has left nothing there.
    bool close(bool is_whole);

private:
    static constexpr auto changes = Table::Holds::changes;

    void send();
    void discard_rows();

    Output output_;  // Its definitions are the declarations, which are kept for the next trace.
    GraphSink* sink_ = nullptr;
    bool is_open_ = false;
    bool is_lent_ = false;  // The writer did not answer in time, and may yet read the blocks.

public:
    Table graphs{output_, changes, "graphs time objects references waiting_for_finalizer"};
    Table objects{output_, changes, "graph_objects address~ type size references"};
    Table references{output_, changes, "graph_references target~ offset"};
    Table roots{output_, changes, "graph_roots target~ kind frame owner field"};
    Table dependents{output_, changes, "graph_dependents key~ value~"};
    Table origins{output_, changes, "graph_origins address~ counter estimate"};
    Table fields{output_, changes, "graph_fields type~ offset name"};
};

}  // namespace mxt

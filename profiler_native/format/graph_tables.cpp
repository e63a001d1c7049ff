#include "profiler_native/format/graph_tables.h"

#include <initializer_list>

namespace mxt {

GraphTables::GraphTables() {
    output_.last_table = 1000;           // Clear of the writer's own numbers.
    output_.values_per_block = 1 << 17;  // Readers that want no graph step over each block.
    for (Table* table : {&graphs, &objects, &references, &roots, &dependents, &origins, &fields})
        table->declare();
}

bool GraphTables::open(GraphSink& sink) {
    sink_ = &sink;
    is_open_ = sink_->write_graph(GraphStep::open, &output_.definitions) == 0;
    if (is_open_ && is_lent_) {
        is_lent_ = false;
        discard_rows();
    }
    return is_open_;
}

void GraphTables::discard_rows() {
    if (is_lent_) return;
    output_.flush();
    output_.changes.reset();
    output_.scratch.free();
}

void GraphTables::send() {
    int error = is_open_ ? sink_->write_graph(GraphStep::add, &output_.changes) : ECANCELED;
    is_open_ = !error;
    is_lent_ |= error == ETIMEDOUT;
    if (!is_lent_) output_.changes.clear();
}

bool GraphTables::close(bool is_whole) {
    if (is_open_ && is_whole) {
        output_.flush();
        send();
    }
    bool is_kept = is_open_ && is_whole && sink_->write_graph(GraphStep::keep) == 0;
    if (!is_kept && sink_) sink_->write_graph(GraphStep::drop);
    sink_ = nullptr;
    is_open_ = false;
    discard_rows();
    return is_kept;
}

}  // namespace mxt

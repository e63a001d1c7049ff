#include "profiler_native/format/graph_tables.h"

#include <initializer_list>

namespace mxt {

GraphTables::GraphTables(BlockReceiver& receiver) : receiver_(receiver) {
    output_.last_table = 1000;           // Clear of the writer's own numbers.
    output_.values_per_block = 1 << 16;  // Readers that want no graph step over each block.
    for (Table* table : {&graphs, &objects, &references, &roots, &dependents, &origins, &fields, &census,
                         &generations, &hashes, &threads}) {
        table->declare();
    }
}

void GraphTables::send() {
    is_open_ = is_open_ && output_.changes.is_whole() && receiver_.take(output_.changes);
    output_.changes.clear();
}

bool GraphTables::send_all() {
    output_.flush();
    send();
    return is_open_;
}

}  // namespace mxt

// The tables of a heap graph. Their blocks are passed on as they fill, so a graph is never held in memory.
#pragma once

#include "profiler_native/format/table.h"

namespace mxt {

class BlockReceiver {
public:
    // Returns false if it takes no more.
    virtual bool take(const Blocks& blocks) = 0;

protected:
    ~BlockReceiver() = default;
};

// Every instance gives a table the same number, so several can fill one graph.
class GraphTables {
public:
    explicit GraphTables(BlockReceiver& receiver);

    const Blocks& declarations() const { return output_.definitions; }

    // False once blocks have been refused, and there is no point in adding rows.
    bool is_open() const { return is_open_; }

    void send_full_blocks() {
        if (MXT_UNLIKELY(!output_.changes.empty())) send();
    }

    // Returns whether every row so far has been taken.
    bool send_all();

private:
    static constexpr auto changes = Table::Holds::changes;

    void send();

    BlockReceiver& receiver_;
    Output output_;
    bool is_open_ = true;

public:
    Table graphs{output_, changes, "graphs time objects references waiting_for_finalizer pause in_place"};
    Table objects{output_, changes, "graph_objects* address~ type size references"};
    Table references{output_, changes, "graph_references* target~ offset"};
    Table roots{output_, changes, "graph_roots target~ kind frame owner field thread"};
    Table dependents{output_, changes, "graph_dependents key~ value~"};
    Table origins{output_, changes, "graph_origins* address~ counter estimate"};
    Table fields{output_, changes, "graph_fields type~ offset name"};
    Table census{output_, changes, "graph_census type~ generation count bytes"};
    Table generations{output_, changes, "graph_generations start~ size generation"};
    Table hashes{output_, changes, "graph_hashes* object~ hash"};
    Table threads{output_, changes, "graph_threads id~ name managed"};
};

// The `kind` column of `graph_roots`.
enum class Root { static_field = 1, thread_static, stack, handle, pinned_handle, finalizer_queue, other };

}  // namespace mxt

// The part of taking a heap graph that happens inside the GC, while the program stands still.
#pragma once

#include "profiler_native/coreclr/heap_graph/heap_graph.h"
#include "profiler_native/coreclr/heap_graph/process_copy.h"
#include "shadowstack/clr_internals/event_masks.h"

namespace mxt {

// The callbacks hold one lock while they use this object. Others use it before `listen`, and after
// `stop_listening`.
class GraphPause {
public:
    GraphPause(Mailbox& mailbox, GraphRequest request) : mailbox_(mailbox), request_(request) {}

    // Returns what stands in the way, or null.
    const char* prepare();

    // Between these two, the first blocking gen2 GC is the graph's.
    void listen() { stage_ = Stage::waiting; }
    void stop_listening();

    bool is_waiting() const { return stage_ == Stage::waiting; }
    bool is_in_gc() const { return stage_ == Stage::started || stage_ == Stage::reporting; }

    void start();
    // Call when another GC starts, or the program resumes. A blocking GC would have finished by then.
    void pass_over_background_gc();
    void add_roots(uint32_t count, const RuntimeId* objects, const uint32_t* kinds, const uint32_t* flags,
                   const RuntimeId* functions);
    void add_dependents(uint32_t count, const RuntimeId* keys, const RuntimeId* values);
    void finish();
    void add_origins();

    bool has_sent_all() const { return tables_.is_open(); }

    ManagedThreads threads;
    StaticFields statics;
    ProcessCopy copy;
    bool has_walked = false;
    bool is_in_place = true;
    int64_t waiting_for_finalizer = 0;
    int64_t started_at = 0, finished_at = 0;

private:
    enum class Stage { preparing, waiting, started, reporting, finished, has_origins };

    void monitor_gc(bool is_on);
    bool is_reporting();
    void walk_heap();

    Mailbox& mailbox_;
    const GraphRequest request_;
    GraphTables tables_{mailbox_};
    EventMasks masks_;
    bool may_copy_ = false;
    Stage stage_ = Stage::preparing;
    OwnedVector<GenerationBounds> ranges_;
};

}  // namespace mxt

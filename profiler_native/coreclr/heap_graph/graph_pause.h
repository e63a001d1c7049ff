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
    bool is_in_gc() const { return has_asked() || stage_ == Stage::reporting; }

    // A runtime that is asked for roots from the start of a GC first counts gen0's objects, dead ones too, on
    // one thread. For a large gen0 that takes longer than the GC, so `start` leaves the asking to
    // `ask_late`. A GC that ends before that call was a short one, and is repeated.
    void start();
    void ask_late();
    bool has_asked_too_late() const { return stage_ == Stage::unasked || stage_ == Stage::asked_late; }
    bool is_unasked() const { return stage_ == Stage::unasked; }

    // Gives up the GC in progress. Call it too when another GC starts, or the program resumes: that was a
    // background GC, as a blocking one would have finished by then.
    void pass_over_gc();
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
    enum class Stage { preparing, waiting, unasked, asked, asked_late, reporting, finished, has_origins };

    bool has_asked() const { return stage_ == Stage::asked || stage_ == Stage::asked_late; }
    void monitor_gc(bool is_on);
    bool is_reporting();
    void walk_heap();

    Mailbox& mailbox_;
    const GraphRequest request_;
    GraphTables tables_{mailbox_};
    EventMasks masks_;
    bool may_copy_ = false;
    bool may_ask_late_ = true;
    Stage stage_ = Stage::preparing;
    OwnedVector<GenerationBounds> ranges_;
};

}  // namespace mxt

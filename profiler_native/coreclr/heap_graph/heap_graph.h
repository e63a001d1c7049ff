// Forces a blocking gen2 GC, and streams what refers to what after it. Background GC stays enabled.
//
// The runtime reports the roots during the GC. At its end the heap is walked, if possible by a copy of the
// process, so that the program can go on. Meanwhile a thread of the recorder's passes the rows to a receiver.
#pragma once

#include "profiler_native/coreclr/forced_gc.h"
#include "profiler_native/coreclr/heap_graph/heap_walk.h"
#include "profiler_native/coreclr/object_tracker.h"

namespace mxt {

// Where a graph goes. One thread makes all the calls, and ends after `close`.
class GraphReceiver : public BlockReceiver {
public:
    virtual bool open(const Blocks& declarations) = 0;

    virtual void add_notice(const char* code, const char* text) = 0;

    // Besides the blocks, it gets each type's sums.
    virtual void count(const WalkedType&) {}

    // Returns whether the graph is kept. If not, it must leave nothing behind.
    virtual bool close(bool is_whole) = 0;

protected:
    ~GraphReceiver() = default;
};

struct GraphRequest {
    ObjectTracker* origins = nullptr;  // It knows where the objects were allocated.
    bool only_if_cheap = false;        // It is given up, early, for a heap of over a million objects or so.
};

struct GraphOutcome {
    bool has_asked_for_gc = false;
    ForcedGc::Outcome gc = ForcedGc::Outcome::failed;
    bool is_kept = false;

    // Why it is not kept, as the end of a sentence. Null if it is the receiver that has refused it.
    const char* problem = nullptr;
};

// The runtime must be telling of its GCs and suspensions. Callers take turns.
GraphOutcome take_heap_graph(GraphReceiver& receiver, ForcedGc& gc, GraphRequest request = {});

// The profiler's callbacks. They do nothing unless a graph is being taken.
namespace graph_callbacks {

void on_gc_started(int32_t generations, const int32_t* is_collected, int32_t reason);

// A recording has the runtime's GCStart event for this. Without one, the thread that forces the GC calls it
// each millisecond, and can be too late.
void on_gc_under_way();

void on_resuming();
void on_roots(uint32_t count, const RuntimeId* objects, const uint32_t* kinds, const uint32_t* flags,
              const RuntimeId* functions);
void on_dependent_handles(uint32_t count, const RuntimeId* keys, const RuntimeId* values);
void on_gc_finished();

// Once the tracker has the objects' new addresses, which is after `on_gc_finished`.
void on_gc_judged();

void on_thread(ManagedThread change);

// Waits until the walk has ended. With W^X, a collectible assembly's first types lie in a shared mapping,
// which the runtime fills with zeros after the unload. A copy of the process would see their objects lose all
// references.
void on_module_unloading();

}  // namespace graph_callbacks
}  // namespace mxt

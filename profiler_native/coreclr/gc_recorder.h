// Puts together, from the runtime's events, what the trace says of each GC: its cause, kind, pause and sizes,
// and what it found pinned or left to the finalizer thread.
#pragma once

#include <optional>

#include "profiler_native/coreclr/finalizer_queue.h"
#include "profiler_native/coreclr/heap_history.h"
#include "profiler_native/heaps/managed/gc_log.h"
#include "shadowstack/clr_internals/internal_calls.h"

namespace mxt {

// The time for which GCs have paused the program. It is the runtime's own figure where there is one, which
// leaves out what the recorder does at the end of a pause. Otherwise the pauses are timed here.
class PauseClock {
public:
    void start_pause();

    // The microseconds since the last call. Call it at the end of a pause.
    int64_t take();

private:
    const GcPauseTotal runtime_total_;
    int64_t taken_ = -1;
    uint64_t pause_start_ = 0;
};

class GcRecorder {
public:
    explicit GcRecorder(const HeapHistory& history) : history_(history) {}
    ~GcRecorder();

    // Call after the history has had the event.
    void handle_event(uint32_t id, Payload payload);
    void report(Changes& changes);

private:
    struct OpenGc {
        GcRecord record;
        bool started_in_this_pause;
        bool has_ended;
        uint32_t earlier_background_gcs;
    };

    void note_trigger(uint32_t reason);
    void start(Payload payload);
    void end(uint32_t number);
    void add_statistics(Payload payload);
    void end_pause();
    void log_background_gc(bool needs_history);
    void forget(OpenGc* gc);

    const HeapHistory& history_;
    GcLog log_;
    std::atomic<uint32_t> loh_threshold_{0};
    const GcHardLimit runtime_limit_;
    std::atomic<int64_t> hard_limit_{0};  // As of the latest GC, since a program can change it.

    SpinLock lock_;  // A background GC ends on its own thread, at any time.
    PauseClock clock_;
    GcKind trigger_{};
    OwnedVector<OpenGc> open_;  // Oldest first: a background GC, and the GCs of the current pause.
    FinalizerQueue finalizer_queue_;
    std::optional<bool> is_ended_gc_full_;  // From the end of a blocking GC to its statistics.
    int64_t pinned_objects_ = 0;            // In the latest full blocking GC.
};

}  // namespace mxt

// What a snapshot needs of the runtime while there is no recording, whose Profiler would provide it.
#pragma once

#include "profiler_native/coreclr/forced_gc.h"
#include "shadowstack/clr_internals/generation_table.h"

namespace mxt {

class SnapshotGc {
public:
    // For the thread that runs commands. Between the two, the runtime tells of its GCs.
    static ForcedGc& start();
    static void stop();

    // For the callbacks. Null while there is no such snapshot.
    static SnapshotGc* current() { return current_.load(acquire); }

    void on_suspending(int32_t reason);
    void on_suspended();
    void on_gc_started() { basic_gc_gate_.on_gc_started(); }
    void on_resuming();

private:
    static inline std::atomic<SnapshotGc*> current_{nullptr};

    ForcedGc forced_gc_;
    GenerationTableGate basic_gc_gate_;
};

}  // namespace mxt

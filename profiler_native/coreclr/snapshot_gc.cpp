#include "profiler_native/coreclr/snapshot_gc.h"

#include <optional>

#include "profiler_native/coreclr/load_contexts.h"
#include "profiler_native/coreclr/runtime.h"
#include "shadowstack/clr_internals/handle_table.h"

namespace mxt {

ForcedGc& SnapshotGc::start() {
    // It lasts for good, as a callback or a GC that was given up on can outlast the snapshot.
    static std::optional<SnapshotGc> gc;
    if (!gc) gc.emplace();
    find_handle_table();
    bool is_gated = GenerationTableGate::is_needed(runtime_major_version());
    if (is_gated) gc->basic_gc_gate_.close();
    gc->forced_gc_.on_suspended();  // The last snapshot may have stopped listening during a suspension.
    current_.store(&*gc, release);
    change_events(is_gated ? monitor_suspends : monitor_suspends | basic_gc);
    return gc->forced_gc_;
}

void SnapshotGc::stop() {
    current_.exchange(nullptr)->basic_gc_gate_.forget();
    change_events(0, monitor_suspends | basic_gc);
}

void SnapshotGc::on_suspending(int32_t reason) {
    basic_gc_gate_.on_suspending(reason);
    forced_gc_.on_suspending();
}

void SnapshotGc::on_suspended() {
    forced_gc_.on_suspended();
    if (basic_gc_gate_.could_open() && forced_gc_.is_outside_no_gc_region() && basic_gc_gate_.open())
        change_events(basic_gc);
}

void SnapshotGc::on_resuming() {
    count_load_contexts(true);
    if (basic_gc_gate_.close_unless_gc_started()) change_events(0, basic_gc);
    forced_gc_.on_resuming();
}

}  // namespace mxt

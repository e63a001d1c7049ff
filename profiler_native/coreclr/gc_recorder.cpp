#include "profiler_native/coreclr/gc_recorder.h"

#include <algorithm>
#include <utility>

#include "profiler_native/coreclr/com.h"
#include "profiler_native/coreclr/current_stack.h"
#include "profiler_native/coreclr/failed_objects.h"
#include "profiler_native/coreclr/gc_events.h"
#include "profiler_native/model/thread_flags.h"

namespace mxt {
namespace {

// GC.Collect in its various modes, and GC.AddMemoryPressure.
bool is_induced(uint32_t reason) {
    constexpr uint32_t induced = 1, not_forced = 7, compacting = 10, aggressive = 17;
    return reason == induced || reason == not_forced || reason == compacting || reason == aggressive;
}

}  // namespace

// The runtime has no GC heap to ask until the first pause.
void PauseClock::start_pause() {
    if (taken_ < 0 && runtime_total_.is_known()) taken_ = runtime_total_.microseconds();
    if (!pause_start_) pause_start_ = clock_microseconds();
}

int64_t PauseClock::take() {
    uint64_t start = std::exchange(pause_start_, 0);
    if (taken_ < 0) return start ? static_cast<int64_t>(clock_microseconds() - start) : 0;
    int64_t total = runtime_total_.microseconds();
    return std::max<int64_t>(total - std::exchange(taken_, total), 0);
}

GcRecorder::~GcRecorder() { stop_watching_for_failures(); }

void GcRecorder::handle_event(uint32_t id, Payload payload) {
    switch (id) {
        case gc_event::triggered:
            return note_trigger(payload.read<uint32_t>());
        case gc_event::suspending:
            if (auto reason = payload.read<uint32_t>();
                reason == gc_event::suspension_for_gc || reason == gc_event::suspension_for_collector) {
                Locked locked(lock_);
                clock_.start_pause();
            }
            return;
        case gc_event::started:
            return start(payload);
        case gc_event::ended:
            return end(payload.read<uint32_t>());
        case gc_event::per_heap_history: {
            Locked locked(lock_);
            return log_background_gc(true);
        }
        case gc_event::marked: {
            Locked locked(lock_);
            return finalizer_queue_.add_marked(payload);
        }
        case gc_event::heap_statistics:
            return add_statistics(payload);
        case gc_event::finalizers_ended: {
            Locked locked(lock_);
            return finalizer_queue_.note_emptied();
        }
        case gc_event::restarting:
            return end_pause();
    }
}

// This event comes on the thread that wants the GC, also with server GC.
void GcRecorder::note_trigger(uint32_t reason) {
    GcKind trigger{};
    if (this_thread.untracked) {
        trigger.flags = GcKind::forced_by_recorder;
    } else if (is_induced(reason)) {
        trigger.caller = counter_of_current_stack();
    }
    if (!loh_threshold_.load(relaxed)) loh_threshold_.store(runtime->loh_threshold(), relaxed);
    Locked locked(lock_);
    trigger_ = trigger;
}

void GcRecorder::start(Payload payload) {
    GcRecord gc{{}, payload.read<uint32_t>(), elapsed(), 0, {}};
    gc.kind.generation = static_cast<uint8_t>(payload.read<uint32_t>());
    gc.kind.reason = static_cast<uint8_t>(payload.read<uint32_t>());
    note_gc_for_failures(static_cast<uint32_t>(gc.number), gc.kind.reason);
    hard_limit_.store(runtime_limit_.bytes(), relaxed);
    Locked locked(lock_);
    log_background_gc(false);
    gc.kind.caller = trigger_.caller;
    gc.kind.flags = trigger_.flags;
    clock_.start_pause();  // An attached profiler may have missed the suspension.
    open_.push({gc, true, false, history_.background_gcs()});
}

void GcRecorder::end(uint32_t number) {
    Locked locked(lock_);
    for (OpenGc& gc : open_) {
        if (gc.record.number != number) continue;
        gc.has_ended = true;
        if (!gc.started_in_this_pause) return log_background_gc(true);
        history_.describe(gc.record, false);
        is_ended_gc_full_ = gc.record.kind.generation == 2;
        // A blocking GC's pause is not over yet. Its own time so far is kept, in case it shares that pause.
        gc.record.pause = elapsed() - gc.record.time;
    }
}

// Those of a background GC are left out: the finalizer thread may be done with its objects by then.
void GcRecorder::add_statistics(Payload payload) {
    payload.skip(9 * sizeof(uint64_t));  // The sizes of four generations, and other sums of bytes.
    auto queued = payload.read<int64_t>();
    Locked locked(lock_);
    std::optional<bool> is_full = std::exchange(is_ended_gc_full_, std::nullopt);
    if (!is_full.has_value()) return;
    finalizer_queue_.end_gc(*is_full, queued);
    if (*is_full) pinned_objects_ = payload.read<uint32_t>();
}

// A pause can hold two GCs, as when a gen1 GC prepares a background GC. The later one then gets its own time,
// and the first gets the rest. A pause in which none started belongs to the background GC.
void GcRecorder::end_pause() {
    Locked locked(lock_);
    int64_t left = clock_.take();
    if (open_.empty()) return;
    OpenGc* first =
        std::find_if(open_.begin(), open_.end(), [](const OpenGc& gc) { return gc.started_in_this_pause; });
    if (first == open_.end()) {
        open_.back().record.pause += left;
        return;
    }
    for (OpenGc* later = first + 1; later != open_.end(); later++) {
        later->record.pause = std::min(later->record.pause, left);
        left -= later->record.pause;
    }
    first->record.pause = left;
    trigger_ = {};
    for (OpenGc* gc = first; gc != open_.end();) {
        gc->started_in_this_pause = false;
        if (gc->has_ended) {
            log_.add(gc->record);
            forget(gc);
        } else {
            gc++;
        }
    }
}

void GcRecorder::log_background_gc(bool needs_history) {
    for (OpenGc& gc : open_) {
        if (!gc.has_ended || gc.started_in_this_pause) continue;
        bool has_history = history_.background_gcs() != gc.earlier_background_gcs;
        if (needs_history && !has_history) return;
        if (has_history) history_.describe(gc.record, true);
        gc.record.kind.flags |= GcKind::background;
        log_.add(gc.record);
        return forget(&gc);
    }
}

void GcRecorder::forget(OpenGc* gc) {
    std::copy(gc + 1, open_.end(), gc);
    open_.pop();
}

void GcRecorder::report(Changes& changes) {
    log_.report(changes);
    changes.gauge("heap.loh_threshold", loh_threshold_.load(relaxed));
    changes.gauge("heap.limit", hard_limit_.load(relaxed));
    FinalizerQueue queue;
    int64_t pinned;
    {
        Locked locked(lock_);
        queue = finalizer_queue_;
        pinned = pinned_objects_;
    }
    queue.report(changes);
    changes.gauge("heap.pinned", pinned);
}

}  // namespace mxt

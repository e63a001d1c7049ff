// The full GCs that the recorder asks for, and the cases in which it must not.
#pragma once

#include "profiler_native/coreclr/com.h"
#include "profiler_native/model/own_thread.h"
#include "shadowstack/clr_internals/internal_calls.h"

namespace mxt {

class ForcedGc {
public:
    enum class Outcome { done, unwanted, no_gc_region, region_unknown, not_suspended, failed };

    // Calls ForceGC on a new thread, since it needs one that has never run managed code and is in no
    // callback. It gives up if the runtime cannot suspend the program, but that thread then goes on waiting.
    // Meanwhile the thread that asks calls `each_millisecond`.
    Outcome run(void (*each_millisecond)() = [] {});
    bool is_idle() const { return threads_in_turn_.load() == 0; }

    bool is_outside_no_gc_region() const {
        return latency_mode_.is_known() && !latency_mode_.is_no_gc_region();
    }

    // RuntimeSuspendStarted, RuntimeSuspendFinished or Aborted, and RuntimeResumeStarted.
    void on_suspending() { suspending_since_.store(clock_microseconds()); }
    void on_suspended() { suspending_since_.store(0); }
    void on_resuming();

    // The end of a sentence that starts "No GC was forced, because".
    static const char* reason_for(Outcome outcome);

private:
    void collect();
    bool may_end_no_gc_region() const;
    template <class Condition>
    bool wait_for(Condition holds, uint64_t deadline);

    const GcLatencyMode latency_mode_;
    std::atomic<uint64_t> suspending_since_{0};
    std::atomic<uint64_t> last_region_time_{0};
    std::atomic<pid_t> last_region_thread_{0};

    // The turn is taken by the thread that asks, and given back by whichever of the two threads ends last.
    std::atomic<int> threads_in_turn_{0};
    FutexCounter ends_;
    pid_t asking_thread_ = 0;
    Outcome outcome_ = Outcome::failed;
    const OwnThread thread_ = OwnThread::running<&ForcedGc::collect>("mixedtrace gc", this);
};

}  // namespace mxt

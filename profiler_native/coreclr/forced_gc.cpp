#include "profiler_native/coreclr/forced_gc.h"

namespace mxt {
namespace {

constexpr uint64_t longest_gc = 120 * one_second;

// Suspending takes microseconds, unless a thread never reaches a safe point, as in a blocking P/Invoke with
// [SuppressGCTransition]. An untraced exit would not wait for that thread.
constexpr uint64_t longest_suspension = 2 * one_second;

// A program that has used a no-GC region lately can start the next between our test and our GC.
constexpr uint64_t region_memory = 10 * one_second;

}  // namespace

// Starting a region suspends the program, so none is missed.
void ForcedGc::on_resuming() {
    if (!latency_mode_.is_no_gc_region()) return;
    last_region_thread_.store(current_thread_id());
    last_region_time_.store(clock_microseconds());
}

// A GC would end the region, and GC.EndNoGCRegion would then throw. The thread that asks cannot start one.
bool ForcedGc::may_end_no_gc_region() const {
    uint64_t last = last_region_time_.load();
    return latency_mode_.is_no_gc_region() || (last && clock_microseconds() - last < region_memory &&
                                               last_region_thread_.load() != asking_thread_);
}

void ForcedGc::collect() {
    outcome_ = may_end_no_gc_region()              ? Outcome::no_gc_region
               : runtime->force_collection() == ok ? Outcome::done
                                                   : Outcome::failed;
    ends_.advance();
    threads_in_turn_.fetch_sub(1);
}

template <class Condition>
bool ForcedGc::wait_for(Condition holds, uint64_t deadline) {
    for (uint32_t ends = ends_.get(); !holds(); ends = ends_.get()) {
        uint64_t since = suspending_since_.load(), now = clock_microseconds();
        if (now > deadline || (since && now > since + longest_suspension)) return false;
        ends_.wait_for(ends + 1, one_second / 1000);
    }
    return true;
}

ForcedGc::Outcome ForcedGc::run(void (*each_millisecond)()) {
    if (!latency_mode_.is_known()) return Outcome::region_unknown;
    uint64_t deadline = clock_microseconds() + longest_gc;
    auto gave_up = [this] { return suspending_since_.load() ? Outcome::not_suspended : Outcome::failed; };
    auto take_turn = [this] {
        int none = 0;
        return threads_in_turn_.compare_exchange_strong(none, 2);
    };
    if (!wait_for(take_turn, deadline)) return gave_up();
    asking_thread_ = current_thread_id();
    uint32_t ends = ends_.get();
    if (thread_.start() != 0) return threads_in_turn_.store(0), Outcome::failed;
    auto has_ended = [&] {
        each_millisecond();
        return ends_.get() != ends;
    };
    Outcome outcome = wait_for(has_ended, deadline) ? outcome_ : gave_up();
    threads_in_turn_.fetch_sub(1);
    return outcome;
}

const char* ForcedGc::reason_for(Outcome outcome) {
    switch (outcome) {
        case Outcome::unwanted:
            return "--no-gc was given";
        case Outcome::no_gc_region:
            return "it could have ended the program's no-GC region";
        case Outcome::region_unknown:
            return "this runtime does not show whether the program is in a no-GC region";
        case Outcome::not_suspended:
            return "the runtime could not suspend one of the program's threads";
        default:
            return "the runtime did not finish one that could be followed";
    }
}

}  // namespace mxt

// Picks the moment at which a profiler that has attached can ask for COR_PRF_HIGH_BASIC_GC.
//
// With that flag set, the runtime enters each new segment or region of the heap in its table of generation
// bounds. The table is made only as a GC starts with the flag set, and .NET 6 and 7 use it without checking
// that it exists (dotnet/runtime#78831). So the flag is set when the program has been suspended for a GC: no
// thread can grow the heap then, and the GC makes the table first. Starting a no-GC region suspends the
// program for the same reason, but grows the heap without a GC, so that pause is passed over.
//
// Tested on .NET 6. If no GC has started by the end of the pause, the flag is cleared again.
#pragma once

#include <atomic>
#include <cstdint>

namespace mxt {

class GenerationTableGate {
public:
    static bool is_needed(unsigned runtime_major_version) { return runtime_major_version < 8; }

    void close() { state_.store(State::closed); }
    void forget() { state_.store(State::open); }

    // `reason` is a COR_PRF_SUSPEND_REASON.
    void on_suspending(int32_t reason) { is_pause_for_gc_.store(reason == suspend_for_gc); }

    // Whether this pause is for a GC, and the flag is not set yet.
    bool could_open() const { return is_pause_for_gc_.load() && state_.load() == State::closed; }

    // These return whether the caller must set the flag, or clear it.
    bool open() { return change(State::closed, State::on_trial); }
    bool close_unless_gc_started() { return change(State::on_trial, State::closed); }

    void on_gc_started() { change(State::on_trial, State::open); }

private:
    enum class State { open, closed, on_trial };
    static constexpr int32_t suspend_for_gc = 1;

    bool change(State from, State to) { return state_.compare_exchange_strong(from, to); }

    std::atomic<State> state_{State::open};
    std::atomic<bool> is_pause_for_gc_{false};
};

}  // namespace mxt

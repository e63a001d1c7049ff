// The callers of a running task: those that were noted when it was made, or else the methods that await it.
#pragma once

#include "profiler_native/coreclr/awaits/resumptions.h"
#include "profiler_native/coreclr/awaits/running_task.h"

namespace mxt {

// 0 if none were noted, or if they may not be all the callers.
NodeId noted_callers(const RunningTask& task, HeapReader& heap);

// Follows the continuations. 0 if nothing awaits the task yet.
NodeId awaiting_callers(const RunningFrame& frame, const RunningTask& task, HeapReader& heap,
                        const RuntimeAccess& access, FrameList& scratch);

// What an `awaiter` frame stands for: a state machine that is suspended in some state.
struct Awaiter {
    static constexpr unsigned state_bits = 10;
    static constexpr uint32_t unknown_state = (1 << state_bits) - 1;

    static Awaiter of(const Frame& frame) {
        return {TypeId{static_cast<uint32_t>(frame.value >> state_bits)},
                static_cast<uint32_t>(frame.value & unknown_state)};
    }
    uintptr_t value() const {
        return static_cast<uintptr_t>(machine) << state_bits | std::min(state, unknown_state);
    }

    TypeId machine;
    uint32_t state;
};

}  // namespace mxt

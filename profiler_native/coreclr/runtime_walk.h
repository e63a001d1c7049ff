// The runtime's own walk of the current thread. Allowed only inside its callbacks, never in malloc.
#pragma once

#include "profiler_native/capture/thread_state.h"
#include "profiler_native/coreclr/com.h"

namespace mxt {

// Compares a recorded stack with the runtime's, for MIXEDTRACE_VERIFY_STACKS.
void check_stack(NodeId node);
void report_stack_checks(Changes& changes);

// The function of the innermost managed frames, outwards, until `visit(function)` returns false.
template <class Visit>
Result walk_managed_frames(Visit visit) {
    Untracked untracked;
    return runtime->walk_stack(
        [](RuntimeId function, uintptr_t, uintptr_t, uint32_t, uint8_t*, void* data) -> Result {
            // Function 0 stands for a run of native frames. Any result but 0 ends the walk.
            return function && !(*static_cast<Visit*>(data))(function);
        },
        &visit);
}

}  // namespace mxt

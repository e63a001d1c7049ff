// Finds the task or box that a frame is running.
//
// A resumed MoveNext and the method that runs a task both need their `this` in an exception handler, so the
// JIT keeps it in the frame, where the GC updates it. The slot is searched for once at each return address.
#pragma once

#include "profiler_native/coreclr/awaits/heap_reader.h"
#include "profiler_native/coreclr/awaits/roles.h"

namespace mxt {

// A frame of the current thread.
struct RunningFrame {
    FrameFacts* facts;
    uintptr_t sp;
    uintptr_t caller_sp;

    bool runs_delegate() const { return facts->role.load(relaxed) == Role::task_runner; }
};

struct RunningTask {
    uintptr_t self;  // The frame's `this`.
    uintptr_t object;
    const Shape* shape;  // Null if none was found.
};

// The frame's `this`, or 0 if that is not known without a search. It reads only the stack.
uintptr_t self_of(const RunningFrame& frame);

// A search must not overlap a GC, which leaves the frame and the heap at odds for a while.
RunningTask find_running_task(const RunningFrame& frame, const RuntimeAccess& access, bool may_search);

}  // namespace mxt

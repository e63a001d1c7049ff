// What each frame has to do with suspending and resuming, worked out once for all threads.
#pragma once

#include "profiler_native/coreclr/awaits/runtime_access.h"

namespace mxt {

enum class Role : uint8_t {
    unknown,    // The runtime could not be asked yet.
    unmanaged,  // Native code, a stub or a marker.
    ordinary,
    library,      // Any other method of System.Private.CoreLib.
    machine,      // The MoveNext of an async method.
    resumer,      // It calls the machine of a suspended method, or a task's delegate.
    task_runner,  // It runs a task that has a delegate.
    dispatcher,   // It resumes runtime async methods.
    task_part,    // Any other method of the task classes.
};

inline bool is_task_plumbing(Role role) { return role >= Role::resumer; }

// Starts as zeroed memory. Threads that race store the same values.
struct FrameFacts {
    std::atomic<Role> role;
    std::atomic<bool> is_precompiled;
    std::atomic<uint32_t> identity;  // The same for all frames of one method.
    std::atomic<FrameId> method;

    // For running_task.cpp.
    std::atomic<uint32_t> failed_searches;
    std::atomic<uint64_t> recipe;
};

// Null when memory is refused.
FrameFacts* facts_of(FrameId frame);

Role role_of(FrameId frame, const RuntimeAccess& access);

// 0 for a frame whose role is not known.
uint32_t identity_of(FrameId frame);

}  // namespace mxt

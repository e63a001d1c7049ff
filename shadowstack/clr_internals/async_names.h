// The private classes and fields through which the class library and the compilers suspend a method.
//
// Tested on .NET 6, 8, 9 and 10. Offsets come from the runtime, by these names. If a class or field is
// renamed, it is not found, and an await chain ends there with the `resumed` marker.
#pragma once

#include <cstdint>

namespace mxt {

// A class of System.Private.CoreLib that can stand between a task and the method that awaits it.
struct LinkName {
    const char* type;   // A nested class has no namespace.
    const char* field;  // It leads on towards the awaiter.
};

inline constexpr const char* task_class = "System.Threading.Tasks.Task";

// The promises of WhenAll, WhenAny, WaitAsync and Task.Run are tasks themselves.
inline constexpr LinkName link_names[] = {
    {task_class, "m_continuationObject"},
    {"System.Delegate", "_target"},
    {"System.Collections.Generic.List`1", "_items"},
    {"System.Threading.Tasks.AwaitTaskContinuation", "m_action"},
    {"System.Threading.Tasks.ContinueWithTaskContinuation", "m_task"},
    {"ContinuationWrapper", "_continuation"},
    {"System.Runtime.CompilerServices.RuntimeAsyncTaskContinuation", "RuntimeAsyncTask"},
};

// On 32-bit ARM, a delegate for a virtual method is a wrapper. It is its own target, and holds the real one.
inline constexpr LinkName wrapped_delegate_link = {"System.MulticastDelegate", "_invocationList"};

// A box holds the state machine of a suspended method, whose class is the box's last generic argument.
inline constexpr const char* box_classes[] = {"AsyncStateMachineBox`1", "StateMachineBox`1"};
inline constexpr const char* box_machine_field = "StateMachine";

// A pooled box and an async iterator are awaited through a ManualResetValueTaskSourceCore. References come
// first in that struct, and the second is the state for the continuation: the awaiter's box.
inline constexpr LinkName pooled_box_link = {"StateMachineBox", "_valueTaskSource"};
inline constexpr const char* iterator_promise_field = "<>v__promiseOfValueOrEnd";
inline constexpr uint32_t promise_awaiter_offset = sizeof(void*);

// In the state machines of C#, Visual Basic and F#. Only async ones have a field of the first list.
inline constexpr const char* async_machine_fields[] = {"<>t__builder", "$Builder", "ResumptionPoint"};
inline constexpr const char* machine_state_fields[] = {"<>1__state", "$State", "ResumptionPoint"};
inline constexpr const char* machine_method = "MoveNext";

// F# does not change the state while it runs.
inline bool is_running_state(int32_t state) { return state == -1; }

// What calls the state machine of a suspended method: the boxes, and these if a box's method is inlined.
inline constexpr const char* resuming_class = "System.Threading.ExecutionContext";
inline constexpr const char* resuming_methods[] = {"RunContinuations", "RunOrScheduleAction", "Dispatch"};

// The method of Task that runs its delegate, and the namespace of all that lies between the two.
inline constexpr const char* task_running_method = "ExecuteWithThreadLocal";
inline constexpr const char* task_namespace = "System.Threading.Tasks.";

}  // namespace mxt

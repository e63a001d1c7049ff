// How .NET 11 keeps an async method that has no state machine, which it calls runtime async.
//
// When such methods suspend, each leaves a continuation, linked to that of its caller. One task holds the
// whole chain, and its dispatcher resumes them in turn. Tested on .NET 11. Offsets come from the runtime, by
// these names. If one is renamed, stacks are the thread's own, or start at the `resumed` marker.
#pragma once

#include <cstdint>

namespace mxt {

inline constexpr const char* async_helpers_class = "System.Runtime.CompilerServices.AsyncHelpers";
inline constexpr const char* runtime_async_task_class = "RuntimeAsyncTask`1";
inline constexpr const char* dispatcher_methods[] = {"DispatchContinuations",
                                                     "InstrumentedDispatchContinuations"};

// Fields of Task. The first has the innermost continuation, and is null while the dispatcher runs.
inline constexpr const char* task_chain_field = "m_stateObject";
inline constexpr const char* task_flags_field = "m_stateFlags";
inline constexpr uint32_t task_completed_flags = 0x1600000;

// The runtime derives a class without metadata from this one for each layout. Methods share those classes.
inline constexpr const char* continuation_class = "System.Runtime.CompilerServices.Continuation";
inline constexpr const char* continuation_caller_field = "Next";
inline constexpr const char* continuation_resume_field = "ResumeInfo";

// In a ResumeInfo: an address in the code of the await. It is 0 for the class library's own continuations.
inline constexpr uintptr_t await_address_offset = sizeof(void*);

// A dispatcher has an AsyncDispatcherInfo in its frame, and the address of the thread-static field that
// points to that. It starts with the record of an outer dispatcher, and then has the running method's caller.
inline constexpr uintptr_t next_continuation_offset = sizeof(void*);

}  // namespace mxt

// The life of a recording: when it starts, and how it ends.
#pragma once

namespace mxt {

// Called before anything else once the library is preloaded, perhaps from inside the first malloc.
void start_counting_if_selected();

// The runtime has loaded the profiler. Returns false if this process is not to be recorded.
bool start_dotnet_session();

// The runtime has loaded the profiler into a running process. Returns false if the library has been there
// from the start. Recordings then begin on request, with the current options; that returns an errno value.
bool accept_attachment();
int start_attached_session();

// The runtime is about to shut down in good order. Stops counting, then calls `collect`, which makes
// managed "live" mean reachable, and ends the trace.
void close_dotnet_session(bool (*collect)());

// False in a child after fork or vfork.
bool is_writing();

// Brings the trace up to date. Recording goes on, as the exec may fail.
void prepare_for_exec();

// Writes what is left, and stops. Safe to call again, in a child after fork or vfork, and in signal handlers.
void end_session();

}  // namespace mxt

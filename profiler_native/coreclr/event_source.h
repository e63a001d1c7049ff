// Keeps the profiler's session from switching on the class library's NativeRuntimeEventSource.
//
// That source registers during start-up under the name of the runtime's own provider. If a session has asked
// for the name, it builds its manifest by reflection: some 100 ms and 5 MB that the program would not have
// spent, for events that the profiler has no use for. No API can tell the two apart, so the session's copy
// of the name is misspelt until the source has registered. The runtime's provider stays enabled meanwhile.
#pragma once

#include "profiler_native/coreclr/com.h"

namespace mxt {

// Does nothing if the session is not laid out as expected.
void hide_from_event_source(uint64_t session, const EventProvider& provider);

void stop_hiding_from_event_source();

// The source would build its manifest on being told that the session has stopped, too.
void hide_from_event_source_at_exit();

// A program can have event sources turned off, and then the wait ends once its own code is loading.
void note_start_up_progress();

}  // namespace mxt

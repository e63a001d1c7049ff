// `mixedtrace snapshot`: a heap graph and the resident memory, as a trace of their own. It needs no
// recording.
//
// The blocks go through a pipe to mixedtrace/control/snapshot.py, which writes the file. Each is a
// Blocks::Header and its payload. The pipe belongs to the thread that sends them, which calls itself
// "mixedtrace >N" after the pipe's descriptor. The reply to the command follows once the pipe has closed.
#pragma once

#include "shadowstack/base/strings.h"

namespace mxt {

// For the thread that runs commands. It returns an errno value.
int send_snapshot(Text& problem);

}  // namespace mxt

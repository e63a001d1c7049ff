// Snapshots on signals. A handler cannot force a GC, so it leaves that to the thread that runs commands.
#pragma once

#include "profiler_native/model/options.h"

namespace mxt {

// Takes the signal that the user chose, if any.
void watch_snapshot_signal(const Options& options);

// From now on SIGINT and SIGTERM reach the program's handlers only after a snapshot, or five seconds.
void watch_stop_requests(const Options& options);

// For a while after this, they go straight through.
void let_stop_requests_pass();

void handle_pending_signals();

}  // namespace mxt

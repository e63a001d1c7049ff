// Snapshots on signals. A handler cannot collect, so it leaves that to the acting thread.
#pragma once

namespace mxt {

// Takes the signal that the user chose, if any.
void watch_snapshot_signal();

// From now on SIGINT and SIGTERM reach the program's handlers only after a snapshot named `stop`.
void watch_stop_requests();

// For a while after such a snapshot, the requests go straight through.
void note_stop_snapshot();
bool has_been_asked_to_stop();

void handle_pending_signals();

}  // namespace mxt

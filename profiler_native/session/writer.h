// The thread that brings the trace up to date. It alone touches the file's contents.
#pragma once

#include "profiler_native/format/graph_draft.h"

namespace mxt {

// Each returns an errno value, or 0.
int start_writer(const char* path, Existing existing);
int move_trace(const char* path);

const char* trace_path();

// Has it apply the collection that the managed heap has accepted, beside the running program.
void wake_writer();

// Commits a moment of the given kind and waits, within a limit, until it is in the file.
int write_moment(const char* kind, const char* name = "");

// The same, and then the thread ends.
int stop_writer(const char* kind);

// One step of writing a heap graph. A moment that is asked for meanwhile drops the graph.
int write_graph(GraphStep step, const Blocks* blocks = nullptr);

}  // namespace mxt

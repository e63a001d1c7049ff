// What can be asked of a running recording, beyond the functions of mixedtrace.h.
#pragma once

#include "profiler_native/mixedtrace.h"
#include "profiler_native/model/own_thread.h"
#include "shadowstack/base/strings.h"

namespace mxt {

inline constexpr uint64_t snapshot_patience = 120 * one_second;

// mixedtrace_snapshot, which waits no longer than `patience` for its turn, nor for the collection.
int take_snapshot(const char* name, uint64_t patience = snapshot_patience);

// For the acting thread: a verb and its arguments, null-ended. Returns an errno value.
int carry_out(const char* const* words, Text& reply);

// A label's number; past the limit, the one that all further labels share.
StringId label_of(const char* text);

}  // namespace mxt

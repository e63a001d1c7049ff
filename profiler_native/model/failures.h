// The allocations that have failed for lack of memory since the last committed moment.
#pragma once

#include "profiler_native/model/measures.h"

namespace mxt {

// Call while holding a ReentryGuard. The program may be about to crash, so the first few failures wait
// briefly for the next moment to be written. `heap_limit` is the GC's hard limit, or 0.
void add_failure(CounterId counter, uint64_t size, int64_t heap_limit = 0);

// For the writer, before and after it writes a moment.
void report_failures(Changes& changes);
void note_failures_written();

}  // namespace mxt

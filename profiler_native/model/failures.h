// The allocations that have failed for lack of memory since the last committed moment.
#pragma once

#include "profiler_native/model/measures.h"

namespace mxt {

// No machine has more, so a larger size is a mistake or a probe.
inline bool is_plausible_request(uint64_t size) { return size <= SIZE_MAX >> (sizeof(size_t) == 8 ? 17 : 1); }

// Call while holding a ReentryGuard. The program may be about to crash, so the first few failures wait
// briefly for the next moment to be written. `heap_limit` is the GC's hard limit, or 0.
void add_failure(CounterId counter, uint64_t size, int64_t heap_limit = 0);

// For the writer, when it starts and ends. A failure waits only if there is one.
void note_failures_can_be_written(bool can);

// For the writer, before and after it writes a moment.
void report_failures(Changes& changes);
void note_failures_written();

}  // namespace mxt

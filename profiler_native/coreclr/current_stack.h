// For what a managed thread does besides allocating, such as asking for a GC.
#pragma once

#include "profiler_native/model/counters.h"

namespace mxt {

// A managed counter without a type, for the calling thread and its stack up to the innermost managed method.
// It counts no objects, but gives reports the stack, thread and label. 0 if the thread is not being recorded.
CounterId counter_of_current_stack();

}  // namespace mxt

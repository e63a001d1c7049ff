// Records the objects that could not be allocated.
//
// The GC reports no failure, but it first runs a GC whose reason is a lack of space. Only from then on is the
// runtime asked for exceptions, so a program with enough memory pays nothing.
#pragma once

#include "profiler_native/coreclr/com.h"

namespace mxt {

// Call at the start of every GC.
void note_gc_for_failures(uint32_t number, uint32_t reason);

// ICorProfilerCallback::ExceptionThrown.
void on_exception_thrown(RuntimeId exception);

// For the end of an attached recording.
void stop_watching_for_failures();

}  // namespace mxt

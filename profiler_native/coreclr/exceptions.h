// Keeps the shadow stack right through exceptions. Unwound frames get no leave hook, and the unwind
// callbacks differ between runtimes, so nothing is ever popped by function: handlers pop by stack pointer,
// and until the runtime's own walk agrees with the shadow stack again, objects use that walk.
#pragma once

#include "profiler_native/coreclr/com.h"

namespace mxt {

void note_exception_thrown();
void note_unwinding();
void note_filter_entered(RuntimeId function);
void note_filter_left();
void note_handler_entered();

}  // namespace mxt

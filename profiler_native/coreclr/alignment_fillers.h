// The runtime counts the fillers of 32-bit ARM as allocated, and so does every mode of the recorder. Each is
// an object of the type <alignment filler>, with the stack of the object that needed it. The next GC frees
// it.
#pragma once

#include "profiler_native/coreclr/com.h"
#include "profiler_native/model/counters.h"
#include "shadowstack/clr_internals/alignment_filler.h"

namespace mxt {

// Stands for the class of fillers, which must never be passed to the runtime.
inline constexpr RuntimeId filler_class = 0;

// The address of the filler that came with a new object of gen0, or 0.
uintptr_t find_filler(RuntimeId object, RuntimeId type, uintptr_t size);

// The counter for the fillers of the objects that `counter` has.
CounterId filler_counter(CounterId counter);

}  // namespace mxt

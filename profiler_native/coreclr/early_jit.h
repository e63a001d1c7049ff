// Loads the JIT before the program, while the variable of clr_internals/inline_tree_request.h is still set.
#pragma once

#include "profiler_native/coreclr/com.h"

namespace mxt {

// Call this in Initialize, with module loads monitored and before the hooks are chosen.
void start_early_jit();

// The runtime asks whether it may use a method's precompiled code.
void on_precompiled_code_search(RuntimeId function, int32_t* may_use);

// Call this as any module starts to load. The first after the core library ends the start-up.
void end_early_jit();

}  // namespace mxt

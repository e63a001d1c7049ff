// Decides which methods get enter and leave hooks.
//
// An entry in the shadow stack pays only if its call outlasts several allocations. So hooks go to the first,
// unoptimised code of methods with a loop, which is where a long call stays, and to methods that are
// optimised after they have allocated on a deep stack. Precompiled code and all other methods run as they do
// untraced.
#pragma once

#include "profiler_native/coreclr/com.h"

namespace mxt {

// Call one of these in Initialize, after all other changes of the event mask: the runtime refuses those until
// it returns. If the runtime refuses the hooks, the first gives up quietly and the second returns false.
void hook_chosen_methods();
bool hook_all_methods();

// The callbacks that the choice needs.
void note_compilation_started(RuntimeId function);
void note_compilation_finished(RuntimeId function);
void note_module_load_started(RuntimeId module);
void note_module_load_ended(RuntimeId module);

}  // namespace mxt

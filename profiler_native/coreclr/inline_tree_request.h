// Has the JIT keep its inline trees, without the program or its children seeing the variable that asks for
// it.
//
// The runtime copies the environment before it loads a profiler, and ignores settings whose names were not in
// it then. The JIT reads that copy when it is loaded, for the first compilation, and so does managed code.
// Tested on .NET 6, 8, 9 and 10. If the JIT misses the setting, methods just have no tree.
#pragma once

namespace mxt {

// Call before the runtime starts, and only if it will load the profiler. The user's own setting wins.
void prepare_inline_tree_request();

// Call first in Initialize, whether or not the process is to be recorded.
void restore_environment();

// Call this as the profiler starts, with the JIT's callbacks on.
void request_inline_trees();

// For ordinary and dynamic methods alike.
void before_compilation();
void after_compilation();

}  // namespace mxt

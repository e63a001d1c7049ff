// Tells the runtime's own threads by their names, as the kernel shortens them. No profiler call does.
//
// Tested on .NET 6 and 8 to 11. Under other names the threads are taken for ordinary ones, and no total
// changes.
#pragma once

namespace mxt {

// The thread that optimises hot methods in the background. If it is missed, optimised methods with loops get
// hooks too, which only costs time.
inline bool is_tiering_thread(const char* name) { return __builtin_strncmp(name, ".NET Tiered", 11) == 0; }

// If it is missed, what finalizers free counts as any other free, and the `finalized` metric is zero.
inline bool is_finalizer_thread(const char* name) { return __builtin_strcmp(name, ".NET Finalizer") == 0; }

}  // namespace mxt

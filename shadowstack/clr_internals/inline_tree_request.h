// Has the JIT keep its inline trees, without the program or its children seeing the variable that asks for
// that.
//
// The runtime copies the environment before it loads a profiler. The JIT reads that copy when it is loaded,
// for the first compilation, and so does managed code. So the JIT must be loaded before the program is, and
// the variable can then go. JIT callbacks would tell when that is, but they turn multicore JIT off.
// Tested on .NET 6 and 8 to 11. If the JIT misses the setting, methods just have no tree.
#pragma once

namespace mxt {

inline constexpr char16_t inline_tree_variable[] = u"DOTNET_RichDebugInfo";

// Call before the runtime starts, and only if it will load the profiler. The user's own setting wins.
void set_inline_tree_variable();

// Call first in Initialize, whether or not the process is to be recorded. The runtime's copy is left.
void unset_inline_tree_variable();

bool is_inline_tree_variable_ours();

// Older runtimes compile something as they start. These ones load the JIT only when a method needs it.
inline bool loads_jit_late(unsigned major) { return major >= 9; }

// AppContext.Setup, of the core library, runs once before the program is loaded. Turning down its precompiled
// code loads the JIT, and changes nothing that runs later.
inline constexpr char16_t start_up_class[] = u"System.AppContext";
inline constexpr char16_t start_up_method[] = u"Setup";

}  // namespace mxt

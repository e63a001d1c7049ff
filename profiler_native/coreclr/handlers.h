// Finds the handlers of ASP.NET Core's endpoints where the JIT has inlined them.
//
// ASP.NET Core calls each handler from a compiled expression. The JIT inlines a short handler there, and the
// runtime keeps no inline tree for such code. So the JIT's requests to inline are noted, and always granted.
#pragma once

#include "profiler_native/coreclr/com.h"
#include "shadowstack/clr_internals/inline_tree.h"

namespace mxt {

// For a launched recorder only: after an attach, the expressions have been compiled already.
void watch_for_handlers();

// JIT callbacks turn multicore JIT off, so they start only once ASP.NET Core can compile expressions.
void look_for_aspnet(RuntimeId loaded_module);

// The callbacks of the JIT.
void note_dynamic_compilation_started(RuntimeId function);
void note_dynamic_compilation_finished();
void note_inlining(RuntimeId caller, RuntimeId callee, int32_t* is_allowed);
void forget_handlers_in(RuntimeId dynamic_method);

// Makes a tree, without statements, of what the JIT asked to inline. It may have given some of them up
// afterwards. Returns false if there is no handler among them.
bool read_handlers_in(RuntimeId dynamic_method, InlineTree& tree);

}  // namespace mxt

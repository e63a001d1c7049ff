// Keeps the handlers of ASP.NET Core's endpoints on the stack.
//
// ASP.NET Core calls each handler from a compiled expression. The JIT inlines a short handler there, and the
// runtime keeps no debug information for such code, so nothing could name the handler afterwards.
#pragma once

#include "profiler_native/coreclr/com.h"

namespace mxt {

// Answers the JIT's question. A refusal costs one call for each request.
void decide_inlining(RuntimeId caller, RuntimeId callee, int32_t* is_allowed);

}  // namespace mxt

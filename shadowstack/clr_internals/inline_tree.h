// The JIT's record of what it inlined into a method, which the runtime calls rich debug information.
//
// From .NET 7 on, the runtime keeps it in each compiled method's debug information if
// DOTNET_RichDebugInfo is set. Tested on .NET 8 to 11. A record counts only if its root is the method
// itself, its links form a tree and it fills exactly the bytes that it claims. Otherwise the caller is told
// that nothing is known.
#pragma once

#include "shadowstack/base/vector.h"

namespace mxt {

class InlineTree {
public:
    // The first is the compiled method. A caller comes before what was inlined into it.
    struct Method {
        uintptr_t function;
        uint32_t caller;
        uint32_t first_inlinee, next_sibling;  // 0 for none.
    };

    // Where the code of a statement starts. They are in the order of their code.
    struct Statement {
        uint32_t native_offset;
        uint32_t method;
        uint32_t il_offset;
    };

    // Both lists are empty if nothing was inlined. Returns false if the runtime has no record.
    bool read(uintptr_t code_start, uintptr_t function, unsigned runtime_version);

    Vector<Method> methods;
    Vector<Statement> statements;
};

}  // namespace mxt

// The classes of the core library that dispatch exceptions in .NET 9 and later. The runtime's own stack
// traces hide their methods, and reports do the same.
//
// Tested on .NET 9, 10 and 11. A class that is not found is skipped; under another name, its methods show as
// ordinary frames.
#pragma once

namespace mxt {

inline constexpr const char16_t* exception_dispatcher_classes[] = {
    u"System.Runtime.EH", u"System.Runtime.StackFrameIterator",
    u"System.Runtime.ExceptionServices.InternalCalls"};

}  // namespace mxt

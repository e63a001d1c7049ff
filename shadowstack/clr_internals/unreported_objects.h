// Makes the runtime report the objects that it would allocate without telling any profiler.
//
// From .NET 10, boxing helpers, reflection and Delegate.Combine call RuntimeTypeHandle.InternalAllocNoChecks.
// It first tries an internal call that takes memory straight from the thread's allocation context, and raises
// no ObjectAllocated. If that call returns null, the ordinary allocator is used.
//
// Compiled and precompiled code alike find an internal call in the runtime's table, when they first need it.
// So one changed entry is enough, and no IL or machine code is touched. Tested on .NET 10 and 11.
#pragma once

namespace mxt {

inline constexpr unsigned first_version_with_unreported_objects = 10;

// Call it before any managed code has run. Returns false, having changed nothing, if the table has no such
// entry or cannot be written.
bool disable_unreported_allocation();

}  // namespace mxt

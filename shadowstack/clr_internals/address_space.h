// How the runtime lays out its own memory. No API tells which mappings are the GC's and which hold code.
//
// Tested on .NET 6, 8, 9 and 10, on x86-64, with workstation and server GC, and on 11 with the first. Nothing
// here is used to read or write memory, so a wrong guess only puts bytes in the wrong part of RSS.
// profiler_native/resident/ checks the result against the GC's generation bounds, and gives a notice if they
// lie outside what was taken for the GC's memory.
#pragma once

#include <cstdint>

namespace mxt {

// The libraries that map memory for the runtime. A single-file application has them in its executable.
bool is_runtime_library(const char* path);

// With W^X, code lies in one shared file whose pages can be mapped twice.
bool is_runtime_code_file(const char* path);

// Whether anonymous memory of this size, which the runtime reserves at any address, is for its GC.
bool is_gc_reservation(uint64_t size);

// Whether a mapping's VmFlags line in smaps marks it as reserved by the runtime and not yet in use.
bool is_runtime_reservation(const char* vm_flags);

// Whether memory at `start`, in a reservation of the runtime's that reaches at least to `end`, holds code and
// loader heaps. Otherwise it is the GC's.
bool is_code_reservation(uintptr_t start, uintptr_t end);

}  // namespace mxt

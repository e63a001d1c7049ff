// Which runtime the rest of this folder is dealing with.
//
// Everything here relies on layouts or habits that CoreCLR does not promise to keep. So each piece names the
// versions on which it was tested, checks its assumption at run time, and tells its caller when that fails.
#pragma once

#include "shadowstack/base/system.h"

namespace mxt {

inline std::atomic<uintptr_t> runtime_code_address{0};

// An address in the ELF file that holds the runtime: libcoreclr.so, or a single-file application's
// executable. It is 0 until the runtime has loaded the profiler.
inline uintptr_t runtime_address() { return runtime_code_address.load(relaxed); }

// The versions of .NET that the tests run on.
inline bool is_tested_runtime(unsigned major) { return major == 6 || (major >= 8 && major <= 11); }

}  // namespace mxt

// Recognises a single-file application, before its runtime has started.
//
// The data of every apphost holds a signature, and before it the offset of the bundle's manifest, which is 0
// if nothing was appended. Tested on .NET 10. Without it, a program is known as .NET once its runtime starts.
#pragma once

#include <cstdint>

namespace mxt {

// Where the manifest lies in the executable; 0 for any other program. Allocates nothing and takes no lock.
uint64_t bundle_manifest_offset();

}  // namespace mxt

// Keeps the profiler's EventPipe session from switching on the class library's NativeRuntimeEventSource.
//
// That source registers during start-up under the name of the runtime's own provider. If a session has asked
// for the name, it builds its manifest by reflection: some 100 ms and 5 MB that the program would not have
// spent. No API can tell the two apart, so the session's copy of the name is misspelt until the source has
// registered. The runtime's provider stays enabled meanwhile.
//
// Tested on .NET 6 and 8 to 11. Nothing is written unless a record with the same keywords, level and name is
// found behind the session's ID. Without it, start-up only takes longer.
#pragma once

#include "shadowstack/base/strings.h"

namespace mxt {

class SessionProviderName {
public:
    void misspell(uint64_t session, const Text& name, uint64_t keywords, uint32_t level);

    // Must come before the session stops, which frees the name.
    void restore();

private:
    std::atomic<char*> misspelt_{nullptr};
};

}  // namespace mxt

#include "profiler_native/session/selection.h"

#include <stdlib.h>
#include <unistd.h>

namespace mxt {

const char* fallback_path() {
    const char* launcher = getenv("MIXEDTRACE_LAUNCHER");
    return launcher && atoi(launcher) == getppid() ? getenv("MIXEDTRACE_FALLBACK") : nullptr;
}

bool records_as_dotnet() { return true; }

}  // namespace mxt

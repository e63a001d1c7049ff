#include "profiler_native/session/obstacles.h"

#include <stdlib.h>

#include <initializer_list>

namespace mxt {
namespace {

bool holds(const char* name, const char* part) {
    const char* value = getenv(name);
    return value && strcasestr(value, part);
}

bool is_set(const char* name) { return holds(name, "") && *getenv(name); }

// .NET 11 reads each profiler setting under two names. Earlier versions know only the second.
const char* in_force(const char* newer, const char* older) { return is_set(newer) ? newer : older; }
#define MXT_VARIABLE(setting) in_force("DOTNET_" setting, "CORECLR_" setting)

// The variable that gives the profiler's place to another, or leaves it empty.
const char* displacing_variable() {
    if (holds(MXT_VARIABLE("NOTIFICATION_PROFILERS"), profiler_id_text)) return nullptr;
    if (const char* name = MXT_VARIABLE("PROFILER"); !holds(name, profiler_id_text)) return name;
    if (const char* name = MXT_VARIABLE("ENABLE_PROFILING"); !holds(name, "1")) return name;
    const char* preferred =
        sizeof(void*) == 8 ? MXT_VARIABLE("PROFILER_PATH_64") : MXT_VARIABLE("PROFILER_PATH_32");
    const char* path = is_set(preferred) ? preferred : MXT_VARIABLE("PROFILER_PATH");
    return holds(path, "mixedtrace") ? nullptr : path;
}

}  // namespace

bool is_main_profiler() {
    if (holds(MXT_VARIABLE("NOTIFICATION_PROFILERS"), profiler_id_text)) return false;
    return holds("CORECLR_PROFILER", profiler_id_text) || holds("DOTNET_PROFILER", profiler_id_text);
}

bool find_profiler_obstacle(Text& obstacle) {
    for (const char* name : {"DOTNET_EnableDiagnostics", "DOTNET_EnableDiagnostics_Profiler",
                             "COMPlus_EnableDiagnostics", "COMPlus_EnableDiagnostics_Profiler"}) {
        if (!is_set(name) || strcmp(getenv(name), "0") != 0) continue;
        obstacle.add(name).add(
            "=0 keeps .NET 8 and later from loading any profiler, so only the native heap ");
        obstacle.add("can be traced. Unset ").add(name).add(" to trace managed memory.");
        return true;
    }
    const char* name = displacing_variable();
    if (!name) return false;
    obstacle.add(name).add(
        " does not select mixedtrace's profiler in this process, so only the native heap ");
    obstacle.add("can be traced. If a script sets it, put `mixedtrace run` or `mixedtrace env` after that.");
    return true;
}

}  // namespace mxt

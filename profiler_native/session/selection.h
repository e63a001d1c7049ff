// Which of the processes that inherit the variables record.
#pragma once

namespace mxt {

// The temporary path to record to until the process turns out to be .NET, or null. Only the program
// that `mixedtrace run` itself started has one, and it serves if no .NET process comes after all.
const char* fallback_path();

// Whether the process records once the runtime has loaded the profiler.
bool records_as_dotnet();

}  // namespace mxt

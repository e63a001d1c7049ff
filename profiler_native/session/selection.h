// Which of the processes that inherit the variables record, and where.
#pragma once

namespace mxt {

enum class Role {
    application,  // Known to be .NET before its runtime starts.
    sdk_helper,   // Builds or starts the application: the dotnet CLI, MSBuild, a compiler, the test console.
    unknown,      // Not .NET, unless a runtime loads the profiler later, as in a host of its own.
};

// Allocates nothing, so it can be called from inside the first malloc.
Role role_of_this_process();

// Whether `mixedtrace run` itself started this process.
bool is_launchers_child();

// Whether a bundle's launcher became this process. It records whatever it is, and has made sure that the
// output path was free: a trace there is that of an earlier program of this process.
bool is_bundles_command();

// The temporary path to record to until the process turns out to be .NET, or null. Only the program
// that `mixedtrace run` itself started has one, and it serves if no .NET process comes after all.
const char* fallback_path();

// `mixedtrace run` makes the output path a link to the fallback, so that a native program's trace can be
// read while it runs. The first .NET process to call this removes the link, and can then take the path.
void vacate_output(const char* output);

}  // namespace mxt

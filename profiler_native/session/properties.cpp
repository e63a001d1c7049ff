#include "profiler_native/session/properties.h"

#include <stdlib.h>
#include <sys/utsname.h>

#include <initializer_list>

#include "profiler_native/model/facts.h"
#include "profiler_native/resident/allocator.h"
#include "shadowstack/arch/registers.h"
#include "shadowstack/base/proc.h"

namespace mxt {
namespace {

// Other variables can hold secrets, and stay out of the trace.
constexpr const char* runtime_settings[] = {"gcServer",
                                            "gcConcurrent",
                                            "GCgen0size",
                                            "GCgen0MaxBudget",
                                            "GCHeapCount",
                                            "GCHeapHardLimit",
                                            "GCHeapHardLimitPercent",
                                            "GCConserveMemory",
                                            "GCRetainVM",
                                            "GCLOHThreshold",
                                            "GCDynamicAdaptationMode"};
constexpr const char* allocator_variables[] = {"MALLOC_ARENA_MAX",
                                               "MALLOC_TRIM_THRESHOLD_",
                                               "MALLOC_MMAP_THRESHOLD_",
                                               "MALLOC_TOP_PAD_",
                                               "GLIBC_TUNABLES",
                                               "MALLOC_CONF",
                                               "TCMALLOC_AGGRESSIVE_DECOMMIT",
                                               "MIMALLOC_RESET_DELAY"};

void add_variable(const char* prefix, const char* rest) {
    Text name;
    if (const char* value = getenv(name.add(prefix).add(rest).c_str()))
        add_property(Text().add("env.").add(name.c_str()).c_str(), value);
}

}  // namespace

StringId absolute_output_path(const Options& options) {
    Text path;
    char directory[Text::capacity];
    if ((!options.output || options.output[0] != '/') && getcwd(directory, sizeof directory))
        path.add(directory).add("/");
    if (options.output) return path.add(options.output).intern();
    return path.add("mixedtrace.").add_number(static_cast<uint64_t>(getpid())).add(".mxt").intern();
}

void add_process_properties(const Options& options) {
    char buffer[Text::capacity];
    size_t length = read_small_file("/proc/self/cmdline", buffer, sizeof buffer);
    for (size_t index = 0; index + 1 < length; index++) {
        if (!buffer[index]) buffer[index] = '\x1f';
    }
    add_property("command", buffer);
    read_link("/proc/self/exe", buffer, sizeof buffer);
    add_property("executable", buffer);
    utsname machine;
    if (uname(&machine) == 0) add_property("host", machine.nodename);
    add_property("pid", static_cast<uint64_t>(getpid()));
    add_property("parent_pid", static_cast<uint64_t>(getppid()));
    add_property("cpu", cpu_name);
    add_property("page_size", static_cast<uint64_t>(getpagesize()));
    add_property("start_time", clock_microseconds(CLOCK_REALTIME));
    add_property("recorder_version", MXT_VERSION);
    add_property("stacks", !options.hooks ? "unwind" : options.hooks_all_methods ? "hooks" : "auto");
    add_property("native", options.native);
    add_property("sample", options.samples_objects());
    add_property("attached", options.attached);
    add_property("no_inline", options.no_inline);
    add_property("heap_graph", options.heap_graph);
    add_property("allocator", find_allocator());
    for (const char* name : runtime_settings) {
        for (const char* prefix : {"DOTNET_", "COMPlus_"}) add_variable(prefix, name);
    }
    for (const char* name : allocator_variables) add_variable("", name);
}

}  // namespace mxt

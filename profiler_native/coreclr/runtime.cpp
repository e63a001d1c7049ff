#include "profiler_native/coreclr/runtime.h"

#include "profiler_native/model/facts.h"
#include "profiler_native/model/thread_flags.h"
#include "shadowstack/clr_internals/runtime_library.h"
#include "shadowstack/clr_internals/runtime_thread.h"

namespace mxt {

Runtime* runtime;
static unsigned major_version;  // The runtime does not tell a thread that has run managed code.

bool meet_runtime(ComObject* info) {
    Runtime* found = info->as<Runtime>();
    uint16_t major = 0, minor = 0, build = 0;
    if (found) found->version(&major, &minor, &build);
    if (major < 6) {
        add_notice("old-runtime",
                   "This runtime is older than .NET 6, so only native allocations were recorded.");
        return false;
    }
    major_version = major;
    runtime = found;
    runtime_code_address.store(runtime->code_address(), relaxed);
    // On a thread that is new to the runtime, the loader first allocates the runtime's thread-local
    // variables.
    runtime_thread_getter.store([] { return Untracked(), runtime->current_thread(); }, release);
    Text text;
    add_property("runtime_version",
                 text.add_number(major).add(".").add_number(minor).add(".").add_number(build).c_str());
    if (!is_tested_runtime(major)) {
        add_notice("untested-runtime", Text()
                                           .add("This version of mixedtrace has not been tested on .NET ")
                                           .add_number(major)
                                           .add(".")
                                           .c_str());
    }
    return true;
}

unsigned runtime_major_version() { return major_version; }

bool change_events(uint64_t add, uint64_t remove) {
    Locked locked(event_mask_lock);
    uint32_t low, high;
    if (runtime->events(&low, &high) != ok) return false;
    uint64_t mask = ((uint64_t{high} << 32 | low) & ~remove) | add;
    return runtime->set_events(static_cast<uint32_t>(mask), static_cast<uint32_t>(mask >> 32)) == ok;
}

}  // namespace mxt

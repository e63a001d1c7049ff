#include "profiler_native/coreclr/profiler.h"

#include "profiler_native/coreclr/assemblies.h"
#include "profiler_native/coreclr/events.h"
#include "profiler_native/coreclr/heap_graph/heap_graph.h"
#include "profiler_native/model/facts.h"
#include "profiler_native/model/options.h"
#include "profiler_native/model/switches.h"
#include "profiler_native/session/session.h"
#include "shadowstack/shadow_stack.h"
#include "shadowstack/unwind/stepper.h"

namespace mxt {

Runtime* runtime;

namespace {

enum Events : uint32_t {
    monitor_class_loads = 0x2,
    monitor_module_loads = 0x4,
    monitor_exceptions = 0x40,
    monitor_object_allocated = 0x100,
    monitor_threads = 0x200,
    monitor_enter_leave = 0x1000,
    disable_inlining = 0x200000,
    enable_object_allocated = 0x800000,
    enable_stack_snapshot = 0x10000000,
};

enum HighEvents : uint32_t {
    monitor_dynamic_function_unloads = 0x4,
    basic_gc = 0x10,
    monitor_event_pipe = 0x80,
};

constexpr uint32_t constant_events = monitor_module_loads | monitor_threads | enable_stack_snapshot;

uintptr_t map_function(RuntimeId function, void*, int32_t* wants_hooks) {
    Untracked untracked;
    *wants_hooks = !is_exception_dispatcher(function);
    return static_cast<uint32_t>(method_frame(function));
}

bool meet_runtime(ComObject* info) {
    Runtime* found = info->as<Runtime>();
    uint16_t major = 0, minor = 0, build = 0;
    if (found) found->version(&major, &minor, &build);
    if (major < 6) {
        add_notice("old-runtime",
                   "This runtime is older than .NET 6, so only native allocations were recorded.");
        return false;
    }
    runtime = found;
    runtime_thread_getter.store([] { return runtime->current_thread(); }, release);
    add_property("runtime_version",
                 Text().add_number(major).add(".").add_number(minor).add(".").add_number(build).c_str());
    return true;
}

}  // namespace

Result initialize_for_attach(void*, ComObject* info) {
    Untracked untracked;
    // The caller reports these as they are.
    constexpr auto already_loaded = static_cast<Result>(0x800704DF),
                   too_old = static_cast<Result>(0x80004001);
    if (!info->as<Runtime>()) return too_old;
    if (runtime || !accept_attachment()) return already_loaded;
    return meet_runtime(info) ? ok : too_old;
}

Result initialize(void*, ComObject* info) {
    Untracked untracked;
    if (!start_dotnet_session() || !meet_runtime(info)) return cancel_activation;
    if (!ask_for_events()) {
        add_notice("profiler-refused",
                   "The runtime refused the profiler's requests, so objects were not followed.");
        runtime->set_events(0, 0);
    }
    return ok;
}

bool ask_for_events() {
    uint32_t events = constant_events;
    if (!options.samples_objects()) events |= monitor_object_allocated | enable_object_allocated;
    if (options.hooks) events |= monitor_enter_leave | monitor_exceptions;
    if (options.heap_graph) events |= monitor_class_loads;
    if (options.no_inline) events |= disable_inlining;
    if (runtime->set_events(events, monitor_dynamic_function_unloads | basic_gc | monitor_event_pipe) != ok)
        return false;
    if (options.hooks && (runtime->set_mapper(map_function) != ok ||
                          runtime->set_hooks(mxt_enter_hook, mxt_leave_hook, mxt_leave_hook) != ok)) {
        return false;
    }
    if (options.heap_graph) monitor_collections(true);
    return start_events();
}

void ask_for_idle_events() { runtime->set_events(constant_events, monitor_dynamic_function_unloads); }

}  // namespace mxt

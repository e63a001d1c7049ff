// The COM object that CoreCLR loads as its profiler: it asks for events and passes them on.
#include "profiler_native/coreclr/profiler.h"

#include <stdlib.h>
#include <strings.h>

#include <algorithm>
#include <iterator>

#include "profiler_native/attach/attachment.h"
#include "profiler_native/coreclr/event_source.h"
#include "profiler_native/coreclr/events.h"
#include "profiler_native/coreclr/exceptions.h"
#include "profiler_native/coreclr/gc_events.h"
#include "profiler_native/coreclr/names.h"
#include "profiler_native/coreclr/objects.h"
#include "profiler_native/heap_graph/heap_graph.h"
#include "profiler_native/heap_graph/statics.h"
#include "profiler_native/session/facts.h"
#include "profiler_native/session/obstacles.h"
#include "profiler_native/session/options.h"
#include "profiler_native/session/session.h"
#include "profiler_native/threads/recording.h"
#include "profiler_native/threads/thread_names.h"
#include "shadowstack/shadow_stack.h"
#include "shadowstack/unwind/stepper.h"

namespace mxt {

Runtime* runtime;

namespace {

constexpr Guid profiler_id{0x6D697865, 0x6474, 0x4261, {0x83, 0x65, 0x2D, 0x6D, 0x78, 0x74, 0x00, 0x01}};

// The first field of each interface ID is enough to tell them apart: IUnknown, and ICorProfilerCallback 1
// to 11.
constexpr uint32_t callback_interfaces[] = {0,          0x176FBED1, 0x8A8CC829, 0x4FD2ED52,
                                            0x7B63B2E3, 0x8DFBA405, 0xFC13DF4B, 0xF76A2DBA,
                                            0x5BED9B15, 0x27583EC3, 0xCEC5B60E, 0x42350846};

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

// With another profiler in the main slot, this one comes from CORECLR_NOTIFICATION_PROFILERS.
bool is_beside_another_profiler() {
    const char* main_profiler = getenv("CORECLR_PROFILER");
    return !main_profiler || strcasecmp(main_profiler, profiler_id_text) != 0;
}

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

// The runtime passes more arguments than a handler may declare, which every supported ABI allows.
class Callbacks {
public:
    Callbacks() {
        for (int slot = 0; slot < slots; slot++) set(slot, +[] { return ok; });
        set(
            0, +[](void* self, const Guid* id, void** found) {
                bool known =
                    std::count(std::begin(callback_interfaces), std::end(callback_interfaces), id->first);
                *found = known ? self : nullptr;
                return known ? ok : no_interface;
            });
        set(3, initialize);
        set(80, initialize_for_attach);
        set(
            4, +[] {  // Shutdown
                stop_naming();
                end_session();
                return ok;
            });
        set(
            14, +[](void*, RuntimeId module, Result result) {  // ModuleLoadFinished
                Untracked untracked;
                if (result >= 0) note_module_loaded(module);
                note_start_up_progress();
                stop_monitoring_collections_once();
                return ok;
            });
        set(
            15, +[](void*, RuntimeId module) {
                return wait_for_module_list(), forget_module(module), ok;
            });  // ModuleUnloadStarted
        set(
            19, +[](void*, RuntimeId type, Result result) {  // ClassLoadFinished
                if (result >= 0) note_class_loaded(type);
                return ok;
            });
        set(
            30, +[](void*, RuntimeId thread) {
                return note_thread(thread, false), end_managed_thread(thread), ok;
            });  // ThreadDestroyed
        set(
            31, +[](void*, RuntimeId thread, pid_t id) {
                return note_thread(thread, true), start_managed_thread(thread, id), ok;
            });
        set(50, on_object_allocated);
        set(52, on_object);
        set(54, +[] { return note_exception_thrown(), ok; });
        set(57, +[](void*, RuntimeId function) { return note_filter_entered(function), ok; });
        set(58, +[] { return note_filter_left(), ok; });
        set(62, +[] { return note_unwinding(), ok; });        // ExceptionUnwindFunctionEnter
        set(64, +[] { return note_handler_entered(), ok; });  // ExceptionUnwindFinallyEnter
        set(65, +[] { return note_unwinding(), ok; });        // ExceptionUnwindFinallyLeave
        set(66, +[] { return note_handler_entered(), ok; });  // ExceptionCatcherEnter
        set(
            72, +[](void*, RuntimeId thread, uint32_t length, const char16_t* name) {  // ThreadNameChanged
                Counting counting;
                name_managed_thread(thread, Text().add_utf16(name, name ? length : 0).intern());
                return ok;
            });
        set(73, +[] { return note_collection_started(), ok; });
        set(77, on_roots);
        set(89, on_dependent_handles);
        set(94, +[](void*, RuntimeId function) { return forget_dynamic_method(function), ok; });
        set(
            95, +[](void*, uintptr_t provider, uint32_t id, uint32_t, uint32_t, const void*, uint32_t length,
                    const uint8_t* payload) { return handle_event(provider, id, {payload, length}), ok; });
        set(96, +[](void*, uintptr_t provider) { return note_provider_created(provider), ok; });
        set(
            97,
            +[](void*, int32_t* is_secondary) { return *is_secondary = is_beside_another_profiler(), ok; });
    }

private:
    static constexpr int slots = 98;

    template <class Function>
    void set(int slot, Function* function) {
        methods_[slot] = reinterpret_cast<void*>(function);
    }

    [[maybe_unused]] void** vtable_ = methods_;
    void* methods_[slots];
};

// IClassFactory. Both objects live for good, so references are not counted.
struct Factory {
    struct Methods {
        Result (*query_interface)(void*, const Guid*, void**) = [](void* self, const Guid*, void** found) {
            return *found = self, ok;
        };
        uint32_t (*add_reference)() = [] { return 1u; };
        uint32_t (*release_reference)() = [] { return 1u; };
        Result (*create)(void*, void*, const Guid*, void**) = [](void*, void*, const Guid*, void** created) {
            static Callbacks callbacks;
            return *created = &callbacks, ok;
        };
        Result (*lock_server)() = [] { return ok; };
    };

    const Methods* vtable = &methods;
    Methods methods;
};

}  // namespace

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
    if (options.heap_graph && !options.attached) monitor_collections(true);
    return start_events();
}

void ask_for_idle_events() { runtime->set_events(constant_events, monitor_dynamic_function_unloads); }

}  // namespace mxt

MXT_EXPORT mxt::Result DllGetClassObject(const mxt::Guid* class_id, const mxt::Guid*, void** result) {
    static mxt::Factory factory;
    bool is_ours = *class_id == mxt::profiler_id;
    *result = is_ours ? &factory : nullptr;
    return is_ours ? mxt::ok : mxt::no_interface;
}

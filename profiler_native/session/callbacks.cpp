// The COM object that CoreCLR loads as its profiler. It passes each callback on to the part that wants it.

#include <algorithm>
#include <iterator>

#include "profiler_native/capture/thread_names.h"
#include "profiler_native/coreclr/early_jit.h"
#include "profiler_native/coreclr/failed_objects.h"
#include "profiler_native/coreclr/handlers.h"
#include "profiler_native/coreclr/heap_graph/heap_graph.h"
#include "profiler_native/coreclr/heap_history.h"
#include "profiler_native/coreclr/hook_choice.h"
#include "profiler_native/coreclr/names.h"
#include "profiler_native/coreclr/snapshot_gc.h"
#include "profiler_native/model/given_names.h"
#include "profiler_native/session/attachment.h"
#include "profiler_native/session/launch.h"
#include "profiler_native/session/obstacles.h"
#include "profiler_native/session/recording.h"

namespace mxt {
namespace {

constexpr Guid profiler_id{0x6D697865, 0x6474, 0x4261, {0x83, 0x65, 0x2D, 0x6D, 0x78, 0x74, 0x00, 0x01}};

// The slots of ICorProfilerCallback11, by the names in corprof.idl.
enum Slot {
    QueryInterface = 0,
    Initialize = 3,
    Shutdown = 4,
    ModuleLoadStarted = 13,
    ModuleLoadFinished = 14,
    ModuleUnloadStarted = 15,
    JITCompilationStarted = 23,
    JITCompilationFinished = 24,
    JITCachedFunctionSearchStarted = 25,
    JITInlining = 28,
    ThreadDestroyed = 30,
    ThreadAssignedToOSThread = 31,
    RuntimeSuspendStarted = 42,
    RuntimeSuspendFinished = 43,
    RuntimeSuspendAborted = 44,
    RuntimeResumeStarted = 45,
    ObjectAllocated = 50,
    ObjectReferences = 52,
    ExceptionThrown = 54,
    ThreadNameChanged = 72,
    GarbageCollectionStarted = 73,
    GarbageCollectionFinished = 75,
    RootReferences2 = 77,
    InitializeForAttach = 80,
    MovedReferences2 = 87,
    SurvivingReferences2 = 88,
    ConditionalWeakTableElementReferences = 89,
    DynamicMethodJITCompilationStarted = 92,
    DynamicMethodJITCompilationFinished = 93,
    DynamicMethodUnloaded = 94,
    EventPipeEventDelivered = 95,
    EventPipeProviderCreated = 96,
    LoadAsNotificationOnly = 97,
    slot_count
};

Result query_interface(void* self, const Guid* id, void** found) {
    // The first field of each ID is enough to tell them apart: IUnknown, and ICorProfilerCallback 1 to 11.
    constexpr uint32_t interfaces[] = {0,          0x176FBED1, 0x8A8CC829, 0x4FD2ED52,
                                       0x7B63B2E3, 0x8DFBA405, 0xFC13DF4B, 0xF76A2DBA,
                                       0x5BED9B15, 0x27583EC3, 0xCEC5B60E, 0x42350846};
    bool known = std::count(std::begin(interfaces), std::end(interfaces), id->first);
    *found = known ? self : nullptr;
    return known ? ok : no_interface;
}

// Passes a callback on to the current recording's profiler. Between two attaches there is none.
template <auto method>
struct ToProfiler;

template <class... Arguments, void (Profiler::*method)(Arguments...)>
struct ToProfiler<method> {
    static void call(Arguments... arguments) {
        CurrentRecording recording;
        if (Profiler* profiler = recording ? recording->profiler() : nullptr)
            (profiler->*method)(arguments...);
    }
};

// The ProcessExit handlers have run by now, and the finalizer thread has stopped for good. So the program
// cannot tell that a GC follows.
void on_shutdown() {
    if (CurrentRecording recording; recording) recording->close("");
    stop_naming();
}

void on_module_loading(RuntimeId module) {
    end_early_jit();
    note_module_load_started(module);
}

void on_module_loaded(RuntimeId module, Result result) {
    Untracked untracked;
    note_module_load_ended(module);
    if (result >= 0) {
        note_module_loaded(module);
        look_for_aspnet(module);
    }
    ToProfiler<&Profiler::on_module_loaded>::call();
}

void on_dynamic_method_unloaded(RuntimeId function) {
    forget_dynamic_method(function);
    forget_handlers_in(function);
}

void on_module_unloading(RuntimeId module) {
    graph_callbacks::on_module_unloading();
    note_module_load_ended(module);
    forget_module(module);
}

void on_suspending(int32_t reason) {
    ToProfiler<&Profiler::on_suspending>::call(reason);
    if (SnapshotGc* gc = SnapshotGc::current()) gc->on_suspending(reason);
}

void on_suspended() {
    ToProfiler<&Profiler::on_suspended>::call();
    if (SnapshotGc* gc = SnapshotGc::current()) gc->on_suspended();
}

void on_resuming() {
    graph_callbacks::on_resuming();
    ToProfiler<&Profiler::on_resuming>::call();
    if (SnapshotGc* gc = SnapshotGc::current()) gc->on_resuming();
}

void on_gc_started(int32_t generations, const int32_t* is_collected, int32_t reason) {
    ToProfiler<&Profiler::on_collection>::call();
    if (SnapshotGc* gc = SnapshotGc::current()) gc->on_gc_started();
    graph_callbacks::on_gc_started(generations, is_collected, reason);
}

// A failure ends the runtime's own heap walk, and spares the older form of each list of survivors.
Result decline() { return failed; }

void on_thread_started(RuntimeId thread, pid_t system_id) {
    ToProfiler<&Profiler::on_thread_started>::call(thread);
    count_managed_thread(true);
    graph_callbacks::on_thread({thread, system_id});
    start_managed_thread(thread, system_id);
}

void on_thread_ended(RuntimeId thread) {
    ToProfiler<&Profiler::on_thread_ended>::call(thread);
    count_managed_thread(false);
    graph_callbacks::on_thread({thread, 0});
    end_managed_thread(thread);
}

void on_thread_renamed(RuntimeId thread, uint32_t length, const char16_t* name) {
    ReentryGuard guard;
    name_managed_thread(thread, intern_thread_name(Text().add_utf16(name, name ? length : 0).c_str()));
}

void tell_if_secondary(int32_t* is_secondary) { *is_secondary = !is_main_profiler(); }

// Makes a COM method of a plain function. The runtime may pass more arguments than the function declares,
// which every supported ABI allows.
template <auto handler>
struct AsMethod;

template <class... Arguments, void (*handler)(Arguments...)>
struct AsMethod<handler> {
    static Result call(void*, Arguments... arguments) {
        handler(arguments...);
        return ok;
    }
};

void ignore() {}

class Callbacks {
public:
    Callbacks() {
        for (int slot = 0; slot < slot_count; slot++) notify<ignore>(static_cast<Slot>(slot));
        set(QueryInterface, query_interface);
        set(Initialize, initialize_at_launch);
        set(InitializeForAttach, initialize_for_attach);
        notify<tell_if_secondary>(LoadAsNotificationOnly);
        notify<on_shutdown>(Shutdown);

        notify<on_module_loaded>(ModuleLoadFinished);
        notify<on_module_unloading>(ModuleUnloadStarted);
        notify<on_dynamic_method_unloaded>(DynamicMethodUnloaded);
        notify<on_thread_started>(ThreadAssignedToOSThread);
        notify<on_thread_ended>(ThreadDestroyed);
        notify<on_thread_renamed>(ThreadNameChanged);

        notify<on_module_loading>(ModuleLoadStarted);
        notify<note_compilation_started>(JITCompilationStarted);
        notify<note_compilation_finished>(JITCompilationFinished);
        notify<note_dynamic_compilation_started>(DynamicMethodJITCompilationStarted);
        notify<note_dynamic_compilation_finished>(DynamicMethodJITCompilationFinished);
        notify<note_inlining>(JITInlining);
        notify<on_precompiled_code_search>(JITCachedFunctionSearchStarted);

        set(ObjectAllocated, on_object_allocated);
        forward<&Profiler::on_event>(EventPipeEventDelivered);
        forward<&Profiler::on_provider_created>(EventPipeProviderCreated);
        notify<on_suspending>(RuntimeSuspendStarted);
        notify<on_suspended>(RuntimeSuspendFinished);
        notify<on_suspended>(RuntimeSuspendAborted);
        notify<on_resuming>(RuntimeResumeStarted);
        notify<on_gc_started>(GarbageCollectionStarted);
        notify<on_exception_thrown>(ExceptionThrown);

        notify<graph_callbacks::on_roots>(RootReferences2);
        notify<graph_callbacks::on_dependent_handles>(ConditionalWeakTableElementReferences);
        notify<graph_callbacks::on_gc_finished>(GarbageCollectionFinished);
        for (Slot slot : {ObjectReferences, MovedReferences2, SurvivingReferences2}) set(slot, decline);
    }

private:
    template <class Method>
    void set(Slot slot, Method* method) {
        methods_[slot] = reinterpret_cast<void*>(method);
    }

    template <auto handler>
    void notify(Slot slot) {
        set(slot, AsMethod<handler>::call);
    }

    template <auto method>
    void forward(Slot slot) {
        notify<ToProfiler<method>::call>(slot);
    }

    [[maybe_unused]] void** vtable_ = methods_;
    void* methods_[slot_count];
};

// IClassFactory. Both objects live for good, so references are not counted.
struct Factory {
    struct Methods {
        Result (*query_interface)(void*, const Guid*, void**) = [](void* self, const Guid*, void** found) {
            *found = self;
            return ok;
        };
        uint32_t (*add_reference)() = [] { return 1u; };
        uint32_t (*release_reference)() = [] { return 1u; };
        Result (*create)(void*, void*, const Guid*, void**) = [](void*, void*, const Guid*, void** created) {
            static Callbacks callbacks;
            *created = &callbacks;
            return ok;
        };
        Result (*lock_server)() = [] { return ok; };
    };

    const Methods* vtable = &methods;
    Methods methods;
};

}  // namespace
}  // namespace mxt

MXT_EXPORT mxt::Result DllGetClassObject(const mxt::Guid* class_id, const mxt::Guid*, void** result) {
    static mxt::Factory factory;
    bool is_ours = *class_id == mxt::profiler_id;
    *result = is_ours ? &factory : nullptr;
    return is_ours ? mxt::ok : mxt::no_interface;
}

#include "profiler_native/capture/thread_names.h"

#include <sys/prctl.h>

#include "profiler_native/model/counters.h"
#include "profiler_native/model/given_names.h"
#include "profiler_native/model/switches.h"

namespace mxt {
namespace {

// The runtime's IDs are addresses and the kernel's are small, and both get reused, which bounds the table.
struct Known {
    uintptr_t key;
    std::atomic<StringId> name;
    std::atomic<pid_t> system_id;
};

enum class KnownId : uint32_t {};
InternTable<KnownId, Known, 8> known_threads;

Known& known(uintptr_t key) {
    static Known unknown;
    KnownId id = known_threads.intern(
        mix(key), [=](const Known& thread) { return thread.key == key; },
        [=](Known& fresh) { fresh.key = key; });
    if (id != KnownId{}) return known_threads[id];
    unknown.name.store({}, relaxed);
    unknown.system_id.store(0, relaxed);
    return unknown;
}

void publish_name(const Known& thread, StringId name) {
    pid_t system_id = thread.system_id.load();
    if (system_id && known(static_cast<uintptr_t>(system_id)).name.exchange(name) != name) publish_settings();
}

}  // namespace

void name_managed_thread(uintptr_t thread, StringId name) {
    // With a context, the trace knows of this thread even if it never allocates or is never sampled.
    if (switches.active.load(acquire)) context_of({name, {}, switches.epoch.load(relaxed), 0});
    known(thread).name.store(name);
    publish_name(known(thread), name);
}

void start_managed_thread(uintptr_t thread, pid_t system_id) {
    known(thread).system_id.store(system_id);
    publish_name(known(thread), known(thread).name.load());
}

void end_managed_thread(uintptr_t thread) {
    publish_name(known(thread), {});
    known(thread).name.store({});
    known(thread).system_id.store(0);
}

StringId managed_name_of(pid_t system_id) {
    return known_threads.last() ? known(static_cast<uintptr_t>(system_id)).name.load() : StringId{};
}

StringId current_thread_name() {
    KeepErrno keep;
    pid_t self = current_thread_id();
    StringId managed = managed_name_of(self);
    if (managed != StringId{}) return managed;
    if (self == getpid()) return intern_string("main");
    char name[17] = {};
    syscall(SYS_prctl, PR_GET_NAME, name, 0L, 0L, 0L);
    return intern_thread_name(name);
}

}  // namespace mxt

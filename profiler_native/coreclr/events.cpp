#include "profiler_native/coreclr/events.h"

#include <signal.h>

#include <initializer_list>

#include "profiler_native/coreclr/event_source.h"
#include "profiler_native/coreclr/gc_events.h"
#include "profiler_native/coreclr/heap_graph/heap_graph.h"
#include "profiler_native/coreclr/names.h"
#include "profiler_native/coreclr/runtime_walk.h"
#include "profiler_native/coreclr/sampled_allocations.h"
#include "profiler_native/model/options.h"
#include "profiler_native/session/session.h"

namespace mxt {
namespace {

// Each numbers its events from 1, so they must be told apart.
class Provider {
public:
    constexpr explicit Provider(const char16_t* provider_name) : name(provider_name) {}

    bool has_name_of(uintptr_t provider) const {
        char16_t found[64] = {};
        runtime->provider_name(provider, 64, found);
        size_t at = 0;
        while (name[at] && name[at] == found[at]) at++;
        return name[at] == found[at];
    }

    // An event source can share the name, so the latest match is remembered and not the first.
    bool is(uintptr_t provider) {
        if (id_.load(relaxed) == provider) return true;
        if (!has_name_of(provider)) return false;
        id_.store(provider, relaxed);
        return true;
    }

    const char16_t* const name;

private:
    std::atomic<uintptr_t> id_{0};
};

Provider runtime_provider(u"Microsoft-Windows-DotNETRuntime");
Provider pipe_provider(u"Microsoft-DotNETCore-EventPipe");
pid_t starting_thread;

// The pipe's only event is sent whenever any session stops: a dotnet-counters client, an EventListener, or
// all of them at exit. That is the last chance to see a collection, as the shutdown callbacks come too late.
// An exit comes from the host after Main has returned, or from Environment.Exit, which can be inlined
// into any method.
bool is_exiting() {
    RuntimeId innermost = 0;
    walk_managed_frames([&](RuntimeId function) { return !(innermost = function); });
    if (!innermost) return current_thread_id() == starting_thread;
    FrameId frame = method_frame(innermost);
    name_new_code();
    constexpr char listeners[] = "System.Diagnostics.Tracing.";
    const char* owner = text_of(name_of(frame).owner);
    return *owner && strncmp(owner, listeners, sizeof listeners - 1) != 0;
}

uint64_t attached_session;
FutexCounter session_changes;

// In a running program, starting or stopping a session runs managed code. That thread needs the runtime's
// signals, and is no good for most profiler calls afterwards.
constexpr OwnThread session_thread{"mixedtrace pipe", [] {
                                       sigset_t needed;
                                       sigemptyset(&needed);
                                       for (int number : {SIGRTMIN, SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP})
                                           sigaddset(&needed, number);
                                       pthread_sigmask(SIG_UNBLOCK, &needed, nullptr);
                                       if (attached_session) {
                                           runtime->stop_events(attached_session);
                                           attached_session = 0;
                                       } else {
                                           EventProvider provider = sampling_events(runtime_provider.name);
                                           if (runtime->start_events(&provider, 1, &attached_session) != ok)
                                               attached_session = 0;
                                       }
                                       session_changes.advance();
                                   }};

bool toggle_attached_session() {
    uint32_t next = session_changes.get() + 1;
    return session_thread.start() == 0 && session_changes.wait_for(next, 60 * one_second);
}

}  // namespace

void stop_events() {
    if (attached_session) toggle_attached_session();
}

bool start_events() {
    constexpr uint32_t informational = 4;
    starting_thread = options.attached ? getpid() : current_thread_id();
    if (options.attached) return attached_session || (toggle_attached_session() && attached_session);
    EventProvider provider{runtime_provider.name, gc_keyword | survivor_keyword, informational, nullptr};
    if (options.samples_objects()) provider = sampling_events(runtime_provider.name);
    uint64_t session;
    if (runtime->start_events(&provider, 1, &session) != ok) return false;
    hide_from_event_source(session, provider);
    return true;
}

void note_provider_created(uintptr_t provider) {
    if (runtime_provider.has_name_of(provider)) stop_hiding_from_event_source();
}

void handle_event(uintptr_t provider, uint32_t id, Payload payload) {
    if (runtime_provider.is(provider)) {
        if (!handle_sample_event(id, payload)) handle_gc_event(id, payload);
        if (options.heap_graph) handle_graph_event(id, payload);
    } else if (pipe_provider.is(provider) && is_exiting()) {
        close_dotnet_session(collect_at_exit);
        hide_from_event_source_at_exit();
    }
}

}  // namespace mxt

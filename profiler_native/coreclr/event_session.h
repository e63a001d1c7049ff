// The profiler's EventPipe session. Events are delivered at once, on the thread that sends them, and they go
// on through the ProcessExit handlers.
#pragma once

#include "profiler_native/coreclr/com.h"
#include "profiler_native/model/own_thread.h"
#include "shadowstack/clr_internals/session_provider.h"
#include "shadowstack/clr_internals/session_table.h"

namespace mxt {

// What to ask of the runtime's provider.
struct EventFilter {
    static constexpr uint64_t gc = 0x1, survivors = 0x400000;
    static constexpr uint32_t informational = 4, verbose = 5;

    uint64_t keywords;
    uint32_t level;
};

class EventSession {
public:
    // For the two ways in which a profiler is loaded. They return false if the runtime refuses.
    bool start_at_launch(EventFilter filter);
    bool start_after_attach(EventFilter filter);

    // Ends a session that was started after an attach.
    void stop();
    bool is_idle() const { return !is_changing_.load(); }

    // Call for every event. Returns whether it is one of those that the filter asked for.
    bool accept(uintptr_t provider);

    // RuntimeSuspendStarted and RuntimeResumeStarted. A GC must not fall into the instant at exit in which
    // its events would be lost, so the first can wait for that.
    void on_suspending();
    void on_resuming();

    // These two tell when the class library's event sources have registered.
    void note_provider_created(uintptr_t provider);
    void note_module_loaded();

private:
    // Each provider numbers its events from 1, so they must be told apart.
    class Provider {
    public:
        explicit Provider(const char16_t* provider_name) : name(provider_name) {}

        bool has_name_of(uintptr_t provider) const;
        bool is(uintptr_t provider);

        const char16_t* const name;

    private:
        std::atomic<uintptr_t> id_{0};
    };

    void open();
    void open_or_close();
    bool change_on_own_thread();
    void on_session_stopping();

    Provider runtime_provider_{u"Microsoft-Windows-DotNETRuntime"};
    Provider pipe_provider_{u"Microsoft-DotNETCore-EventPipe"};
    EventFilter filter_{};
    SessionTable::Sessions sessions_ = {};
    SessionTable table_;
    std::atomic<bool> is_open_{false};
    std::atomic<bool> is_out_of_table_{false};
    SpinLock slot_lock_;  // It keeps a session that has stopped from returning to the table.
    std::atomic<bool> is_back_for_one_gc_{false};
    std::atomic<bool> is_suspended_{false};
    std::atomic<bool> is_changing_{false};
    std::atomic<int> modules_loaded_{0};
    SessionProviderName provider_name_;
    const OwnThread thread_ = OwnThread::running<&EventSession::open_or_close>("mixedtrace pipe", this);
};

}  // namespace mxt

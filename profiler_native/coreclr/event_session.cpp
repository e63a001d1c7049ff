#include "profiler_native/coreclr/event_session.h"

#include <signal.h>

#include <initializer_list>

namespace mxt {

bool EventSession::Provider::has_name_of(uintptr_t provider) const {
    char16_t found[64] = {};
    runtime->provider_name(provider, 64, found);
    size_t at = 0;
    while (name[at] && name[at] == found[at]) at++;
    return name[at] == found[at];
}

// An event source can share the name, so the latest match is remembered and not the first.
bool EventSession::Provider::is(uintptr_t provider) {
    if (id_.load(relaxed) == provider) return true;
    if (!has_name_of(provider)) return false;
    id_.store(provider, relaxed);
    return true;
}

void EventSession::open() {
    EventProvider wanted{runtime_provider_.name, filter_.keywords, filter_.level, nullptr};
    EventProvider none{u"Mixedtrace", 0, EventFilter::informational, nullptr};
    for (int role = 0; role < SessionTable::roles; role++) {
        if (runtime->start_events(role == SessionTable::kept ? &wanted : &none, 1, &sessions_[role]) != ok)
            sessions_[role] = 0;
    }
    is_open_.store(true);
}

bool EventSession::start_at_launch(EventFilter filter) {
    filter_ = filter;
    open();
    uint64_t session = sessions_[SessionTable::kept];
    provider_name_.misspell(session, Text().add_utf16(runtime_provider_.name), filter.keywords, filter.level);
    return session;
}

// In a running program, starting or stopping a session runs managed code. That thread needs the runtime's
// signals, and is no good for most profiler calls afterwards.
void EventSession::open_or_close() {
    sigset_t needed;
    sigemptyset(&needed);
    for (int number : {SIGRTMIN, SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP}) sigaddset(&needed, number);
    pthread_sigmask(SIG_UNBLOCK, &needed, nullptr);
    if (is_open_.exchange(false)) {
        for (uint64_t session : sessions_) {
            if (session) runtime->stop_events(session);
        }
    } else {
        open();
    }
    is_changing_.store(false);
}

bool EventSession::change_on_own_thread() {
    is_changing_.store(true);
    if (thread_.start() != 0) is_changing_.store(false);
    return poll_until([this] { return is_idle(); }, 60 * one_second);
}

bool EventSession::start_after_attach(EventFilter filter) {
    filter_ = filter;
    return change_on_own_thread() && sessions_[SessionTable::kept];
}

void EventSession::stop() {
    if (is_idle() && is_open_.load()) change_on_own_thread();
}

void EventSession::on_session_stopping() {
    constexpr uint64_t longest_pause =
        5 * one_second;  // A crash also stops the sessions, perhaps inside a GC.
    if (!is_open_.load()) return;
    provider_name_.restore();
    if (table_.is_shutdown_approaching(sessions_)) {
        if (is_out_of_table_.exchange(true)) return;
        auto take_out_between_gcs = [this] {
            Locked locked(slot_lock_);
            if (is_suspended_.load()) return false;
            table_.take_out();
            return true;
        };
        if (!poll_until(take_out_between_gcs, longest_pause)) table_.take_out();
    } else if (is_out_of_table_.load()) {
        Locked locked(slot_lock_);
        table_.put_back(sessions_);
        is_out_of_table_.store(false);
    }
}

// Each of the two threads sets its own flag before it reads the other's, so at least one sees both.
void EventSession::on_suspending() {
    is_suspended_.store(true);
    if (!is_out_of_table_.load()) return;
    is_suspended_.store(false);
    if (poll_until([this] { return !is_out_of_table_.load(); }, one_second / 5)) return;
    // Under Environment.Exit the runtime can park the exiting thread until this GC is over. It cannot reach
    // our slot meanwhile, so the session returns for that long.
    Locked locked(slot_lock_);
    is_suspended_.store(true);
    is_back_for_one_gc_.store(true);
    if (is_out_of_table_.load()) table_.put_back(sessions_);
}

void EventSession::on_resuming() {
    if (is_back_for_one_gc_.exchange(false)) {
        Locked locked(slot_lock_);
        if (is_out_of_table_.load()) table_.take_out();
    }
    is_suspended_.store(false);
}

// The only event of EventPipe's own provider announces that some session is about to stop.
bool EventSession::accept(uintptr_t provider) {
    if (runtime_provider_.is(provider)) return true;
    if (pipe_provider_.is(provider)) on_session_stopping();
    return false;
}

void EventSession::note_provider_created(uintptr_t provider) {
    if (runtime_provider_.has_name_of(provider)) provider_name_.restore();
}

// A program can have event sources turned off, and then the wait ends once its own code is loading.
void EventSession::note_module_loaded() {
    // The core library, the program and System.Runtime can all come before the event sources.
    constexpr int modules_before_event_sources = 3;
    if (modules_loaded_.fetch_add(1, relaxed) == modules_before_event_sources) provider_name_.restore();
}

}  // namespace mxt

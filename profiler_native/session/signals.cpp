#include "profiler_native/session/signals.h"

#include <signal.h>

#include "profiler_native/capture/interposer/next_allocator.h"
#include "profiler_native/model/own_thread.h"
#include "profiler_native/session/commands.h"
#include "profiler_native/session/control.h"
#include "profiler_native/session/signal_timer.h"

// Ctrl-C and `docker stop` reach the program without passing a launcher, and its shutdown then releases
// the very objects that the user is looking for. So the request is held back until the snapshot is taken.

namespace mxt {
namespace {

// Container managers send SIGKILL after ten seconds.
constexpr long longest_delay_in_seconds = 5;
// A shutdown can send the signal again, and an impatient user will.
constexpr uint32_t seconds_to_shut_down = 30;

using Handler = void(int, siginfo_t*, void*);

struct StopSignal {
    int number;
    std::atomic<Handler*> handler;
    std::atomic<bool> takes_info;
};

StopSignal stop_signals[] = {{SIGINT, {}, {}}, {SIGTERM, {}, {}}};
std::atomic<pid_t> watching_process{0};
std::atomic<int> held_signal{0};
SignalTimer release_timer;
std::atomic<uint32_t> stopping_until{0};
std::atomic<bool> wants_snapshot{false};

MXT_NEXT(next_sigaction, "sigaction", int(int, const struct sigaction*, struct sigaction*));

uint32_t clock_seconds() { return static_cast<uint32_t>(clock_microseconds() / one_second); }

StopSignal* stop_signal(int number) {
    for (StopSignal& signal : stop_signals) {
        if (signal.number == number) return &signal;
    }
    return nullptr;
}

bool is_watching() { return watching_process.load(relaxed) && watching_process.load(relaxed) == getpid(); }

// The timer sends the signal again in any case, so nothing that the recorder is busy with can delay it
// longer.
bool hold_back(int number) {
    uint32_t until = stopping_until.load();
    if (!is_watching() || !switches.active.load(relaxed) || !can_run_commands() || clock_seconds() < until ||
        !stopping_until.compare_exchange_strong(until, clock_seconds() + seconds_to_shut_down) ||
        !release_timer.start(number, longest_delay_in_seconds)) {
        return false;
    }
    held_signal.store(number);
    wake_control();
    return true;
}

void on_stop_request(int number, siginfo_t* info, void* context) {
    StopSignal* signal = stop_signal(number);
    if (signal && !hold_back(number)) signal->handler.load()(number, info, context);
}

int set_action(StopSignal& signal, const struct sigaction* action, struct sigaction* old) {
    Handler* old_handler = signal.handler.load();
    bool old_takes_info = signal.takes_info.load();
    struct sigaction wrapped;
    if (action && action->sa_handler != SIG_DFL && action->sa_handler != SIG_IGN &&
        action->sa_sigaction != on_stop_request && !(action->sa_flags & SA_RESETHAND)) {
        signal.handler.store(action->sa_sigaction);
        signal.takes_info.store(action->sa_flags & SA_SIGINFO);
        wrapped = *action;
        wrapped.sa_sigaction = on_stop_request;
        wrapped.sa_flags |= SA_SIGINFO;
        action = &wrapped;
    }
    int result = next_sigaction.get()(signal.number, action, old);
    if (result == 0 && old && old->sa_sigaction == on_stop_request) {
        old->sa_sigaction = old_handler;
        if (!old_takes_info) old->sa_flags &= ~SA_SIGINFO;
    }
    return result;
}

}  // namespace

void watch_snapshot_signal(const Options& options) {
    if (!options.snapshot_signal) return;
    struct sigaction action = {};
    action.sa_handler = [](int) {
        wants_snapshot.store(true);
        wake_control();
    };
    action.sa_flags = SA_RESTART;
    next_sigaction.get()(static_cast<int>(options.snapshot_signal), &action, nullptr);
}

void watch_stop_requests(const Options& options) {
    watching_process.store(getpid());
    for (StopSignal& signal : stop_signals) {
        struct sigaction current;
        bool is_free = static_cast<uint64_t>(signal.number) != options.snapshot_signal;
        if (is_free && set_action(signal, nullptr, &current) == 0 && current.sa_handler != SIG_IGN) {
            set_action(signal, &current, nullptr);
        }
    }
}

void let_stop_requests_pass() { stopping_until.store(clock_seconds() + seconds_to_shut_down); }

void handle_pending_signals() {
    if (int number = held_signal.exchange(0); number && release_timer.has_time_left()) {
        take_stop_snapshot();
        if (release_timer.cancel()) kill(getpid(), number);
    }
    if (wants_snapshot.exchange(false)) mixedtrace_snapshot("signal");
}

}  // namespace mxt

MXT_EXPORT int sigaction(int number, const struct sigaction* action, struct sigaction* old) {
    mxt::StopSignal* signal = mxt::stop_signal(number);
    // A child of vfork shares this memory, but has handlers of its own.
    if (signal && mxt::is_watching()) return mxt::set_action(*signal, action, old);
    return mxt::next_sigaction.get()(number, action, old);
}

#include "profiler_native/session/endings.h"

#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/wait.h>

#include <algorithm>

#include "profiler_native/model/facts.h"
#include "profiler_native/model/own_thread.h"
#include "profiler_native/session/recording.h"
#include "shadowstack/base/proc.h"

namespace mxt {
namespace {

std::atomic<bool> has_forked{false};
sigset_t signals_of_main_thread;

// One of the tracer's threads that ends during the count must not hide one of the program's.
bool has_only_main_thread() {
    int own = own_thread_count();
    int all = thread_count();
    return std::min(own, own_thread_count()) + 1 >= all;
}

// The last thread to end calls exit, and the writer must not be it: it never ends, and has none of the
// program's descriptors to flush the streams to. This thread shares them, and takes that part.
void exit_when_alone(void*) {
    poll_until(has_only_main_thread, UINT64_MAX);
    this_thread.untracked = false;
    pthread_sigmask(SIG_SETMASK, &signals_of_main_thread, nullptr);
    exit(0);
}

constexpr OwnThread last_thread{"mixedtrace exit", exit_when_alone, nullptr};

void on_main_thread_ended(void*) {
    if (!is_writing()) return;
    pthread_sigmask(SIG_BLOCK, nullptr, &signals_of_main_thread);
    if (thread_count() > 0 && last_thread.start() == 0) return;
    add_notice("main-thread-ended", "Recording stopped when the main thread ended.");
    end_recording();
    poll_until([] { return own_thread_count() <= 0; }, one_second);
}

}  // namespace

void watch_for_endings() {
    at_quick_exit(end_recording);
    pthread_atfork(nullptr, [] { has_forked.store(true, relaxed); }, nullptr);
    // A key's destructor runs on pthread_exit and on cancellation, but not on exit.
    pthread_key_t key;
    if (current_thread_id() == getpid() && pthread_key_create(&key, on_main_thread_ended) == 0)
        pthread_setspecific(key, &has_forked);
}

void note_surviving_children() {
    siginfo_t ended{};
    // The raw call is no cancellation point.
    if (has_forked.load(relaxed) &&
        syscall(SYS_waitid, P_ALL, 0L, &ended, WEXITED | WNOHANG | WNOWAIT, nullptr) == 0 && !ended.si_pid) {
        note_daemon();
    }
}

void note_daemon() {
    add_notice("forked-child",
               "A child outlived this process, and a forked child is recorded only if it calls exec. If the "
               "program turns itself into a daemon, run it in the foreground.");
}

bool leave_program_alone() {
    KeepErrno keep;
    if (!is_writing() || !has_only_main_thread()) return false;
    add_notice("namespace",
               "Recording stopped when the program entered a namespace that allows it one thread.");
    end_recording();
    return poll_until([] { return thread_count() <= 1; }, 10 * one_second);
}

}  // namespace mxt

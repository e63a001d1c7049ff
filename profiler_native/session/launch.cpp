#include "profiler_native/session/launch.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdlib.h>

#include "profiler_native/capture/interposer/next_allocator.h"
#include "profiler_native/coreclr/runtime.h"
#include "profiler_native/model/facts.h"
#include "profiler_native/session/complain.h"
#include "profiler_native/session/control.h"
#include "profiler_native/session/endings.h"
#include "profiler_native/session/obstacles.h"
#include "profiler_native/session/properties.h"
#include "profiler_native/session/recording.h"
#include "profiler_native/session/selection.h"
#include "profiler_native/session/signals.h"
#include "shadowstack/clr_internals/inline_tree_request.h"

MXT_EXPORT const char* mixedtrace_version() { return MXT_VERSION; }

namespace mxt {
namespace {

void refuse_path(const char* path, int error) {
    Text problem;
    problem.add("cannot write ").add(path, strnlen(path, Text::capacity / 2)).add(": ").add(strerror(error));
    complain(problem.c_str(), "; not recording");
}

// The runtime makes this call as it starts. It is free while the process has one thread, but once the
// recorder's threads exist the kernel makes it wait several milliseconds.
void register_for_memory_barriers() {
    constexpr long register_private_expedited = 16;
    syscall(SYS_membarrier, register_private_expedited, 0L, 0L);
}

// Only a preloaded library is in the global scope. The runtime and Python load it locally.
bool is_preloaded() {
    Untracked untracked;
    void* program = dlopen(nullptr, RTLD_LAZY);
    bool found = program && dlsym(program, "mixedtrace_version");
    dlerror();
    return found;
}

void name_missing_interposer() {
    if (is_malloc_interposed()) return;
    add_notice("no-interposer",
               "Native allocations were not recorded: libmixedtrace.so is not in LD_PRELOAD, or another "
               "malloc comes before it.");
}

// Three things can come first, and each takes the launch as far as it can: the first malloc, the library's
// constructor, and the runtime loading the profiler.
class Launch {
public:
    void on_first_allocation() {
        // The loader allocates before libc has the environment.
        if (!environ || has_decided_.exchange(true)) return;
        Untracked untracked;
        KeepErrno keep;
        read_options();
        if (may_record_ &&
            (!options_.dotnet_only || role_ == Role::application || fallback_path() || is_bundles_command()))
            recording_ = Recording::start(options_);
    }

    void on_load() {
        on_first_allocation();
        if (!recording_ || has_file_) return;
        prepare_for_profiler();
        open_file();
        name_missing_interposer();  // Starting a thread has allocated.
    }

    // Returns null if this process is not to be recorded.
    Recording* on_runtime_start() {
        unset_inline_tree_variable();
        if (!has_decided_.exchange(true)) {
            read_options();
#ifndef __GLIBC__
            // The library was not preloaded, and musl's dlopen gives its variables another offset in each
            // thread. The hooks know only one.
            options_.hooks = options_.hooks_all_methods = false;
#endif
        }
        if (may_record_ && !recording_) recording_ = Recording::start(options_);
        if (!recording_) return nullptr;
        recording_->note_dotnet();
        if (!has_file_) open_file();
        if (!recording_->is_writing()) return nullptr;
        if (is_on_fallback_) {
            vacate_output(text_of(output_path_));
            if (int error = recording_->move_file(text_of(output_path_)))
                refuse_path(text_of(output_path_), error);
        }
        name_missing_interposer();
        if (is_malloc_interposed()) watch_stop_requests(options_);
        return recording_;
    }

    bool rule_out() { return !has_decided_.exchange(true); }

private:
    void read_options() {
        remember_standard_error();
        Text problem;
        if (!parse_options(environ, options_, problem)) return complain(problem.c_str(), "; not recording");
        output_path_ = absolute_output_path(options_);
        role_ = role_of_this_process();
        may_record_ = !options_.dotnet_only || role_ != Role::sdk_helper;
        // The path that was kept for this process goes to the application that it starts.
        if (!may_record_ && is_bundles_command()) unlink(text_of(output_path_));
    }

    void open_file() {
        Untracked untracked;
        KeepErrno keep;
        has_file_ = true;
        if (role_ == Role::application) register_for_memory_barriers();
        bool takes_output = recording_->is_dotnet() || role_ == Role::application;
        const char* fallback = takes_output ? nullptr : fallback_path();
        if (takes_output) vacate_output(text_of(output_path_));
        is_on_fallback_ = fallback;
        const char* path = fallback ? fallback : text_of(output_path_);
        if (int error = recording_->open_file(
                path, fallback || is_bundles_command() ? Existing::replace : Existing::keep))
            return refuse_path(path, error);
        pthread_atfork(nullptr, nullptr, Recording::abandon);
        watch_for_endings();
        if (start_control() != 0)
            add_notice("no-control", "`mixedtrace ctl` could not work: no thread would start.");
        watch_snapshot_signal(options_);
    }

    void prepare_for_profiler() {
        Untracked untracked;
        Text obstacle;
        if (role_ != Role::application) return;
        if (!find_profiler_obstacle(obstacle)) return set_inline_tree_variable();
        // Said at the start, because a service is usually killed before it ends.
        add_notice("no-profiler", obstacle.c_str());
        // The launcher has checked its own child's variables. Preloading alone is a fair way to trace malloc.
        if (options_.dotnet_only && !is_launchers_child()) complain(obstacle.c_str());
    }

    std::atomic<bool> has_decided_{false};
    bool may_record_ = false;
    bool has_file_ = false;
    bool is_on_fallback_ = false;
    Role role_ = Role::unknown;
    Options options_;
    StringId output_path_{};
    Recording* recording_ = nullptr;
};

// Its initial values are constants, so it is ready before any constructor has run.
Launch launch;

__attribute__((constructor)) void on_load() {
    KeepErrno keep;
    if (!is_preloaded()) return;
    resolve_next_symbols();
    launch.on_load();
}

// The destructors of other libraries come after this one, and what they free is no leak. glibc runs a handler
// that is registered now after all of them. A runtime's library, though, is of no use after its destructors.
__attribute__((destructor)) void on_unload() {
#ifdef __GLIBC__
    Untracked untracked;
    CurrentRecording recording;
    if (recording && !recording->is_dotnet() && on_exit([](int, void*) { end_recording(); }, nullptr) == 0)
        return;
#endif
    end_recording();
}

}  // namespace

void on_first_allocation() { launch.on_first_allocation(); }

bool rule_out_launch() { return launch.rule_out(); }

Result initialize_at_launch(void*, ComObject* info) {
    Untracked untracked;
    Recording* recording = launch.on_runtime_start();
    if (!recording || !meet_runtime(info)) return cancel_activation;
    if (!recording->start_profiler()) {
        add_notice("profiler-refused",
                   "The runtime refused the profiler's requests, so objects were not followed.");
        runtime->set_events(0, 0);
    }
    return ok;
}

}  // namespace mxt

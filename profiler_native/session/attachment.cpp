#include "profiler_native/session/attachment.h"

#include <pthread.h>

#include <iterator>

#include "profiler_native/capture/interposer/imports.h"
#include "profiler_native/coreclr/names.h"
#include "profiler_native/coreclr/runtime.h"
#include "profiler_native/mixedtrace.h"
#include "profiler_native/session/control.h"
#include "profiler_native/session/launch.h"
#include "profiler_native/session/properties.h"
#include "profiler_native/session/recording.h"

namespace mxt {
namespace {

std::atomic<bool> is_attached{false};

void meet_modules(size_t count) {
    IdList* list = nullptr;
    if (runtime->list_modules(&list) != ok) return;
    for (RuntimeId module; count-- && list->next(module);) note_module_loaded(module);
    list->release();
}

int submit_verb(const char* const* words) {
    if (!is_attached.load()) return switches.active.load() ? EBUSY : ENOTCONN;
    Text reply;
    return submit(words, reply);
}

}  // namespace

// The core library must come before any module that loads meanwhile, and none may fall in between. Holding
// the names keeps the listed modules from being unloaded.
void meet_running_program() {
    static bool has_met = false;
    if (!is_attached.load() || std::exchange(has_met, true)) return;
    meet_modules(1);
    change_events(naming_events);
    hold_names([] { meet_modules(SIZE_MAX); });
}

Result initialize_for_attach(void*, ComObject* info) {
    Untracked untracked;
    // The caller reports these as they are.
    constexpr auto already_loaded = static_cast<Result>(0x800704DF),
                   too_old = static_cast<Result>(0x80004001);
    if (!info->as<Runtime>()) return too_old;
    if (runtime || !rule_out_launch()) return already_loaded;
    if (!meet_runtime(info)) return too_old;
    pthread_atfork(nullptr, nullptr, Recording::abandon);
    is_attached.store(true);
    return start_control() == 0 ? ok : already_loaded;
}

bool can_start_attachment() { return is_attached.load() && !is_writing() && Recording::retire(); }

int start_attachment(const char* const* settings, Text& problem) {
    if (!can_start_attachment()) return EBUSY;
    Options options;
    if (!parse_options(settings, options, problem)) return EINVAL;
    options.attached = true;
    options.hooks = false;
    meet_running_program();
    // Libraries may have been unloaded while nothing was watching.
    begin_native_unload();
    end_native_unload();
    // Counting starts only once every free is seen.
    redirect_imports();
    Recording* recording = Recording::start(options);
    if (recording) recording->note_dotnet();
    int error =
        recording ? recording->open_file(text_of(absolute_output_path(options)), Existing::keep) : ENOMEM;
    if (!error && !recording->start_profiler()) {
        problem.add("the runtime refused the profiler's requests");
        error = EPERM;
    }
    if (error) {
        end_recording();
        restore_imports();
        Recording::retire();
    }
    return error;
}

int stop_attachment() {
    if (!is_writing()) return ESRCH;
    if (!is_attached.load()) return ENOTCONN;
    CurrentRecording()->close("detach");
    restore_imports();
    Recording::retire();
    return 0;
}

}  // namespace mxt

int mixedtrace_start(const char* const* settings) {
    const char* words[32] = {"start"};
    for (size_t count = 0; settings && settings[count]; count++) {
        if (count + 2 == std::size(words)) return E2BIG;
        words[count + 1] = settings[count];
    }
    mxt::this_thread.bytes_to_sample = 0;
    return mxt::submit_verb(words);
}

int mixedtrace_stop() {
    const char* words[] = {"stop", nullptr};
    return mxt::submit_verb(words);
}
